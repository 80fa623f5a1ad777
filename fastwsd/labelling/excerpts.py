"""How `label` and `report` quote an occurrence."""

from fastwsd.data.instance import Instance, place
from fastwsd.data.sheets import cell
from fastwsd.data.terminal import keyword_in_context


def excerpt(instance: Instance, reach: int) -> tuple[str, str, str]:
    """The target between at most `reach` characters of each side, with … where more follows."""
    before, after = instance.text[: instance.start], instance.text[instance.end :]
    if len(before) > reach:
        before = "…" + before[-reach:]
    if len(after) > reach:
        after = after[:reach] + "…"
    return before, instance.target, after


def quote(instance: Instance, width: int) -> str:
    """The marked target on one line of a terminal."""
    return keyword_in_context(*excerpt(instance, width), width)


def origin(instance: Instance) -> str:
    """The text file and line that `find` recorded, or else the row's place in its table."""
    if (file := cell(instance.row, "file")) and (line := cell(instance.row, "line")):
        return place(file, line)
    return instance.place if instance.line else ""
