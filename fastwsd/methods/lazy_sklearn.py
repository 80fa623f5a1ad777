"""A base class that is scikit-learn's classifier, but only from when something needs it to be.

Importing scikit-learn takes many times as long as a small `fit`, which uses none of it. So
`Classifier` starts on a stand-in, and `load_sklearn` then puts the real bases in its place.
"""

import sys
import threading
from typing import TYPE_CHECKING, Any

import numpy as np

_lock = threading.RLock()


class _StandIn:
    """Loads scikit-learn for whatever is missing without it."""

    def __init__(self) -> None:
        if "sklearn.base" in sys.modules:  # It is free now, and `isinstance` should hold.
            load_sklearn()

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith("fastwsd."):  # A user's methods may call `super()`'s.
            load_sklearn()

    def __getattr__(self, name: str) -> Any:
        is_public = not (name.startswith("_") or name.endswith("_"))
        if is_public or name.startswith(("__sklearn", "_repr_")):
            load_sklearn()
        return object.__getattribute__(self, name)

    def __repr__(self) -> str:
        load_sklearn()
        return repr(self)


if TYPE_CHECKING:
    from sklearn.base import BaseEstimator as _Base
else:
    _Base = _StandIn


class Classifier(_Base):
    """``ClassifierMixin`` and ``BaseEstimator``, without their import."""

    def _validate_vectors(self, X: Any, *, reset: bool) -> np.ndarray:
        """scikit-learn's ``validate_data``, less the search for NaN, which the kernels do."""
        known = vars(self)
        dtypes = [np.float64, np.float32]
        is_plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in dtypes
        if is_plain and "feature_names_in_" not in known:
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == known.get("n_features_in_"):
                return np.ascontiguousarray(X)
        from sklearn.utils.validation import validate_data

        load_sklearn()
        return validate_data(self, X, reset=reset, dtype=dtypes, order="C", ensure_all_finite=False)


def load_sklearn() -> None:
    """Make `Classifier`, its subclasses and their instances scikit-learn's own."""
    from sklearn.base import BaseEstimator, ClassifierMixin

    with _lock:
        if not issubclass(Classifier, BaseEstimator):
            Classifier.__bases__ = ClassifierMixin, BaseEstimator
            _initialise(Classifier)


def _initialise(kind: Any) -> None:
    """Run the hook that a class statement would have run. It adds `set_fit_request` and its kin."""
    super(kind, kind).__init_subclass__()
    for subclass in kind.__subclasses__():
        _initialise(subclass)


if "sklearn.base" in sys.modules:
    load_sklearn()
