import zipfile
from datetime import datetime

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font

from fastwsd import read, write
from fastwsd.corpora import Prediction
from fastwsd.errors import InputError

PREDICTIONS = [Prediction("river", "river", 0.5, "propagated")] * 2
DAY = datetime(2020, 5, 17)


@pytest.fixture
def path(tmp_path):
    """A workbook as a person would make it."""
    workbook = openpyxl.Workbook()
    workbook.active.append([3, 4])
    chart = BarChart()
    chart.add_data(Reference(workbook.active, 1, 1, 2, 1))
    workbook.active.add_chart(chart)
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
    write(read(path), path, PREDICTIONS)
    assert read(path)[0].text == "Banks"
    assert openpyxl.load_workbook(path)["Examples"]["D3"].value == "=Z1"


def test_writing_in_place_touches_only_what_changes(path):
    with zipfile.ZipFile(path) as archive:
        chart = archive.read("xl/charts/chart1.xml")
    write(read(path), path, PREDICTIONS)
    with zipfile.ZipFile(path) as archive:
        assert archive.read("xl/charts/chart1.xml") == chart
    sheet = openpyxl.load_workbook(path)["Examples"]
    assert [[value for value in row if value is not None] for row in sheet.values] == [
        ["My senses"],
        ["ID", "Word", "Text", "Sense", "Seen", "predicted", "score", "source"],
        [1, "bank", "=A bank.", 1.1, DAY, "river", 0.5, "given"],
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
