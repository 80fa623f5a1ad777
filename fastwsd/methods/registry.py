"""The methods that have a name: on the command line, in experiments and in saved models."""

from copy import deepcopy
from pkgutil import resolve_name
from typing import Any

from fastwsd.errors import InputError
from fastwsd.methods.base import Method
from fastwsd.methods.per_group import PerGroup

# Each is imported when it is used, so that it alone pays for what it imports.
METHODS = {
    "auto": "fastwsd.methods.auto:RidgeMethod",
    "lp": "fastwsd.methods.propagation:LP",
    "lgc": "fastwsd.methods.propagation:LGC",
    "grf": "fastwsd.methods.propagation:GRF",
    "omni": "fastwsd.methods.propagation:OMNI",
    "network": "fastwsd.methods.network:Network",
}


def method_class(name: str) -> type[Method]:
    return resolve_name(METHODS[name])


def as_method(method: Any, n_jobs: int | None = None) -> Method:
    """A new, unfitted method from a name, one of our estimators, or any classifier."""
    if isinstance(method, str) and method.lower() in METHODS:
        made = method_class(method.lower())()
    elif isinstance(method, Method):
        made = deepcopy(method)
    elif not isinstance(method, type) and callable(getattr(method, "fit", None)):
        made = PerGroup(method)
    else:
        raise InputError(
            f"Unknown method {method!r}. Use {', '.join(METHODS)}, or in Python an estimator such "
            "as fastwsd.LGC(alpha=0.9)."
        )
    made.n_jobs = made.n_jobs or n_jobs
    made.check_for_text()
    return made


def name_to_save(method: Method) -> str:
    names = {home: name for name, home in METHODS.items()}
    # A user's subclass would be lost, but ours only add scikit-learn's interface.
    is_ours = type(method).__module__.startswith("fastwsd.")
    for kind in type(method).__mro__ if is_ours else [type(method)]:
        if name := names.get(f"{kind.__module__}:{kind.__name__}"):
            return name
    raise InputError(
        "Models are saved without pickle, so only fastwsd's own methods can be: "
        f"{', '.join(METHODS)}. Keep the table of labels, and fit it again."
    )
