import csv
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fastwsd._utils.partitions import partitions
from fastwsd.data.formats.markdown import mask_markdown
from fastwsd.data.inputs import Inputs
from fastwsd.data.parts import read_sheets
from fastwsd.data.sheets import Request
from fastwsd.tagger.sources import read_document_parts

cell = st.text(st.sampled_from('a é",;\t\r\n'), max_size=6).map("x{}".format)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    rows=st.lists(st.tuples(cell, cell), min_size=1, max_size=12),
    size=st.integers(1, 60),
    separator=st.sampled_from(",;"),
)
def test_a_table_may_be_cut_anywhere(monkeypatch, rows, size, separator):
    monkeypatch.setattr("fastwsd._utils.decoding.BLOCK_BYTES", size + 4)
    with Path("t.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([["A title"], ["id", "text"], *rows])
    with Path("t.csv").open(encoding="utf-8", newline="") as file:
        reader = csv.reader(file, delimiter=separator)
        lines = [reader.line_num + 1 for _ in reader][1:-1]
    sheets = read_sheets(Path("t.csv"), Request("t.csv", ("text",), size=size))
    found = [(line, (*row.values(),)) for sheet in sheets for line, row in sheet.rows.items()]
    assert found == list(zip(lines, rows, strict=True))


@pytest.mark.parametrize("size", [7, 50, 333])
def test_markdown_is_masked_alike_in_blocks(size, monkeypatch):
    monkeypatch.setattr("fastwsd.data.formats.markdown.MARKDOWN_REACH", 60)
    code = "```\n" + "bank = 1\n\n" * 20 + "```\n"
    text = (
        "---\na: b\n---\n" + f"> A **bank** [of](x) mud.\n{code}<!-- a\nb -->\n---\nc: d\n---\n" * 5
    )
    blocks = list(mask_markdown((text[at : at + size] for at in range(0, len(text), size)), Path()))
    monkeypatch.undo()
    assert "".join(blocks) == "".join(mask_markdown([text], Path()))
    assert ("".join(blocks).count("bank"), len(blocks) > 3) == (5, True)


def test_the_first_partition_comes_before_the_next_file_is_opened(texts):
    errors = []
    parts = partitions(
        Inputs([texts, Path("absent.txt")], errors.append).read(read_document_parts), 1000
    )
    assert (next(parts)[0].document, errors) == ("d0", [])
    assert (list(parts)[-1][-1].document, len(errors)) == ("d299", 1)
