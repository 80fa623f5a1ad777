import zipfile
from datetime import datetime

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table

from fastwsd import find, read, write
from fastwsd.data.editing import TableFile
from fastwsd.data.instance import Prediction
from fastwsd.errors import InputError

PREDICTIONS = [Prediction("river", "river", 0.5, "propagated")] * 2
DAY = datetime(2020, 5, 17)


@pytest.fixture
def path(tmp_path):
    """A workbook as a person would make it."""
    workbook = openpyxl.Workbook()
    workbook.active.append([3, 4])
    workbook.active.append(['=COUNTIF(Examples!E:E,"river")'])
    sheet = workbook.create_sheet("Examples")
    sheet.append(["My senses"])
    sheet.append([None, "ID", "Word", "Text", "Sense", "Seen"])
    sheet.append([None, 1, "bank", "=A bank.", 1.1, DAY])
    sheet.append([])
    sheet.append([None, 2.0, "bank", "Its banks\nfell."])
    sheet["B3"].number_format = "00"
    sheet["E3"].number_format = "0.00"
    sheet["E5"].font = Font(bold=True)
    workbook.save(tmp_path / "table.xlsx")
    return tmp_path / "table.xlsx"


def rewrite_part(path, part, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[part]
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (parts | {part: parts[part].replace(old, new)}).items():
            archive.writestr(name, content)


def test_cells_are_read_as_they_are_shown(path):
    assert [(i.id, i.marked, i.senses, i.line) for i in read(path)] == [
        ("01", "=A [[bank]].", ("1.10",), 3),
        ("2", "Its [[banks]]\nfell.", (), 5),
    ]


def test_a_formula_gives_its_result(path):
    part = "xl/worksheets/sheet2.xml"
    rewrite_part(
        path, part, b'<c r="D3"><f>A bank.</f><v></v>', b'<c r="D3" t="str"><f>Z1</f><v>Banks</v>'
    )
    with pytest.raises(InputError, match="cannot keep the formula in D3"):
        write(read(path), path, PREDICTIONS)
    assert read(path)[0].text == "Banks"
    assert openpyxl.load_workbook(path)["Examples"]["D3"].value == "=Z1"


def change(path, edit):
    workbook = openpyxl.load_workbook(path)
    edit(workbook["Examples"])
    workbook.save(path)


def test_writing_in_place_touches_only_what_changes(path):
    change(path, lambda sheet: setattr(sheet["D3"], "data_type", "s"))
    write(read(path), path, PREDICTIONS)
    assert openpyxl.load_workbook(path).active["A2"].value == '=COUNTIF(Examples!E:E,"river")'
    sheet = openpyxl.load_workbook(path)["Examples"]
    assert [[value for value in row if value is not None] for row in sheet.values] == [
        ["My senses"],
        ["ID", "Word", "Text", "Sense", "Seen", "given_sense", "predicted", "score", "source"],
        [1, "bank", "=A bank.", 1.1, DAY, "1.10", "river", 0.5, "given"],
        [],
        [2, "bank", "Its banks\nfell.", "river", "river", 0.5, "propagated"],
    ]
    assert sheet["E5"].font.bold


def test_a_new_workbook_holds_text_as_text(path, tmp_path):
    write(read(path), tmp_path / "out.xlsx", PREDICTIONS)
    name, _, text, sense, seen, *_ = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]
    assert (name.value, sense.value, sense.number_format, seen.value) == ("01", "1.10", "@", DAY)
    assert (text.value, text.data_type) == ("=A bank.", "s")


def test_a_text_too_long_for_a_cell_is_not_cut(tmp_path):
    with pytest.raises(InputError, match="B2 needs 40,004"):
        write(read([{"word": "bank", "text": "bank" + " " * 40_000}]), tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_damaged_workbooks(path):
    rewrite_part(path, "xl/worksheets/sheet2.xml", b"</sheetData>", b"")
    with pytest.raises(InputError, match="damaged"):
        read(path)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match="damaged"):
        read(path)


@pytest.fixture
def book(tmp_path):
    """``book(Uses=rows, …)`` is a workbook, and its path to save it to."""

    def make(**sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for title, rows in sheets.items():
            sheet = workbook.create_sheet(title)
            for row in rows:
                sheet.append(row)
        return workbook, tmp_path / "book.xlsx"

    return make


HEADER = ["word", "text", "sense"]
USES = [HEADER, ["bank", "A bank.", "money"], ["bank", "Its banks."]]


def test_every_visible_sheet_counts_and_gets_its_own_rows_back(book, caplog):
    more = [["Mine"], HEADER[::-1], [None, "No bank.", "bank"]]
    workbook, path = book(Old=USES, A=USES, Notes=[["hello"]], B=more)
    workbook["Old"].sheet_state = "hidden"
    workbook.save(path)
    assert [i.place.partition(", ")[2] for i in read(path)] == [
        *("sheet 'A', row 2", "sheet 'A', row 3", "sheet 'B', row 3")
    ]
    assert "'Old' (hidden), 'Notes' (no word and text)" in caplog.text
    assert len(find("bank", path)) == 3
    write(read(path)[::-1], path, ["b", "a2", "a1"])
    saved = openpyxl.load_workbook(path)
    assert [saved["A"]["C3"].value, saved["B"]["A3"].value, saved["Old"].max_column] == [
        "a2",
        "b",
        3,
    ]


def test_a_merged_cell_counts_for_each_of_its_rows(book):
    workbook, path = book(A=[*USES, [None, "No bank."]])
    workbook["A"].merge_cells("C2:C3")
    workbook["A"].merge_cells("A3:A9")
    workbook.save(path)
    assert [(i.word, i.senses) for i in read(path)] == [*[("bank", ("money",))] * 2, ("bank", ())]
    with pytest.raises(InputError, match="merged cells in its column 'sense'"):
        write(read(path), path, ["a"] * 3)


@pytest.mark.parametrize("value", ["#N/A", "#REF!", "=VLOOKUP(A1,B1,2)"])
def test_an_error_or_a_formula_without_a_result_is_no_label(book, value, caplog):
    workbook, path = book(A=[*USES, ["bank", "No bank.", value]])
    workbook.save(path)
    assert [i.senses for i in read(path)] == [("money",), (), ()]
    assert "row 4" in caplog.text


def test_a_table_and_its_filter_grow_so_that_a_sort_moves_whole_rows(book):
    workbook, path = book(A=[[*HEADER, "Source"], *([*row[:2], None, "Times"] for row in USES[1:])])
    workbook["A"].add_table(Table(displayName="Uses", ref="A1:D3"))
    workbook.save(path)
    write(read(path, [{"word": "bank", "text": "No bank."}]), path, ["a"] * 3)
    sheet = openpyxl.load_workbook(path)["A"]
    table = sheet.tables["Uses"]
    assert (table.ref, table.autoFilter.ref, sheet["D2"].value) == ("A1:H4", "A1:H4", "Times")
    assert table.column_names == [cell.value for cell in sheet[1]]
    assert table.column_names[3:5] == ["input_Source", "given_sense"]


@pytest.mark.parametrize("is_input", [True, False])
def test_a_comment_stays_with_its_row(tmp_path, is_input):
    rows = read({"word": "bank", "text": f"Bank {n}."} for n in range(3))
    write(rows, path := tmp_path / "out.xlsx", ["a"] * 3)
    workbook = openpyxl.load_workbook(path)
    workbook.active["B2"].comment = Comment("odd", "me")
    workbook.save(path)
    write(read(rows[::-1], *[path] * is_input), path, ["c", "b", "a"])
    _, text, sense, *_ = openpyxl.load_workbook(path).active[2]
    assert (text.value, text.comment.text, sense.value) == ("Bank 0.", "odd", "a")
    with pytest.raises(InputError, match="row 2, a row that the new output lacks"):
        write(rows[1:], path, ["a"] * 2)


def test_a_chart_is_not_redrawn(book):
    workbook, path = book(A=USES, B=[[3, 4]])
    (chart := BarChart()).add_data(Reference(workbook["B"], 1, 1, 2, 1))
    workbook["B"].add_chart(chart)
    workbook.save(path)
    before = path.read_bytes()
    for use in lambda: write(read(path), path, PREDICTIONS), lambda: TableFile(path):
        with pytest.raises(InputError, match=r"cannot keep its charts.*Write to a new file"):
            use()
    assert path.read_bytes() == before
