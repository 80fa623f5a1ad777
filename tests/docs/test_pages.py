"""The pages agree with the product, and with each other."""

import inspect
import re
from operator import attrgetter
from pathlib import Path

import pytest
from typer.main import get_command

import fastwsd
from fastwsd.cli import build_app

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
REFERENCE = (ROOT / "docs" / "reference.md").read_text("utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=attrgetter("name"))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


def test_the_reference_lists_each_commands_options():
    for name, command in commands(get_command(build_app())):
        options = re.search(rf"^\| \[`{name}`\].*\|(.*)\|$", REFERENCE, re.MULTILINE)[1]
        options = options.replace("the encoder's", "`--precision` `--device` `--no-cache`")
        real = {max(p.opts, key=len) for p in command.params if p.param_type_name == "option"}
        assert set(re.findall(r"`(.+?)`", options)) == real, name


def test_the_reference_lists_each_public_name_and_its_parameters():
    section = REFERENCE.split("## Python")[1]
    assert [name for name in fastwsd.__all__ if not re.search(rf"`{name}\b", section)] == []
    calls = re.findall(r"\[`(\w+)`\]\(\S+?\)`(\.load)?\((.*?)\)`", section)
    assert len(calls) > 10
    for name, member, listed in calls:
        real = inspect.signature(attrgetter(name + member)(fastwsd)).parameters
        assert listed.replace("*", "").split(", ") == list(real), name
