import sys
from importlib import import_module

import pytest

from fastwsd import _ext


@pytest.fixture(scope="module", params=_ext.available_paths())
def each_path(request):
    """Runs a test once on each instruction set that this CPU has."""
    for module in "graph.distances", "graph.weights", "methods.propagation":
        import_module(f"fastwsd.{module}")
    build, chosen = import_module(f"fastwsd._ext.kernels_{request.param}"), _ext.kernels
    with pytest.MonkeyPatch.context() as patch:
        for name, module in list(sys.modules.items()):
            if name.startswith("fastwsd.") and vars(module).get("kernels") is chosen:
                patch.setattr(module, "kernels", build)
        yield
