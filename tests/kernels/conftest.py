import pytest

from fastwsd import _ext


@pytest.fixture(scope="module", params=_ext.available_paths())
def each_path(request):
    """Runs a test once on each instruction set that this CPU has. test_paths.py checks it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in _ext.MODULES:
            patch.setattr(_ext, name, _ext.load(name, request.param))
            assert request.param == getattr(_ext, name).PATH, "built with another path's flags"
        yield request.param
