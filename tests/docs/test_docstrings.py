"""`help()` is a manual: it names each parameter, says what is returned, and its examples run."""

import doctest
import inspect
import re
import shutil
from pathlib import Path

import pytest

import fastwsd

EXAMPLES = Path(__file__).parents[2] / "examples"
# These need a terminal, or a trained file, or are only caught.
WITHOUT_AN_EXAMPLE = ("label", "WordNetworks", "FastWSDError")
# Users get these from `load`, or catch them.
NOT_CONSTRUCTED = ("Tagger", "WordNetworks", "FastWSDError")


def public_calls():
    for name in fastwsd.__all__:
        public = getattr(fastwsd, name)
        if name not in NOT_CONSTRUCTED:
            yield pytest.param(public, id=name)
        members = inspect.getmembers(public, inspect.isroutine) if inspect.isclass(public) else ()
        for member, call in members:
            is_ours = (getattr(call, "__module__", None) or "").startswith("fastwsd")
            is_for_users = member == "__call__" or not member.startswith(("_", "system", "set_"))
            if is_ours and is_for_users:
                yield pytest.param(call, id=f"{name}.{member}")


@pytest.mark.parametrize("call", list(public_calls()))
def test_each_parameter_and_result_has_an_entry(call):
    text, signature = inspect.getdoc(call), inspect.signature(call)
    entries = re.findall(r"^\**(\w+(?:, \w+)*)(?: : .*)?$", text, re.MULTILINE)
    assert set(signature.parameters) - {"self"} <= set(", ".join(entries).split(", "))
    if signature.return_annotation not in (None, signature.empty):
        assert "\nReturns\n-------\n" in text


@pytest.mark.parametrize("name", sorted(set(fastwsd.__all__) - set(WITHOUT_AN_EXAMPLE)))
def test_the_example_gives_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(EXAMPLES, "examples")
    public = getattr(fastwsd, name)
    example = doctest.DocTestParser().get_doctest(public.__doc__, {name: public}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed
