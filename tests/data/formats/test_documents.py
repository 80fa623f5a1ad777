"""Web pages and PDF files, which are read a part at a time."""

import gzip
from concurrent.futures import ThreadPoolExecutor

import pytest

from fastwsd.data.document import PARAGRAPH_END
from fastwsd.data.documents import read_documents
from fastwsd.data.formats.html import visible_text
from fastwsd.errors import InputError


def texts(path):
    return ["".join(document.blocks) for document in read_documents(path)]


@pytest.mark.parametrize("size", [1, 7, 4001, 10**6])
def test_a_page_s_text_does_not_depend_on_its_blocks(size):
    page = "<p> The <b>ba</b>nk&rsquo;s\n fee<br>rose <script>a<b</script><p hidden>a</p><p> " * 200
    page += "</body></html><p>After the end"
    blocks = (page[start : start + size] for start in range(0, len(page), size))
    paragraphs = "".join(visible_text(blocks, "a.html")).split(PARAGRAPH_END)
    assert paragraphs == ["The bank’s fee rose"] * 200 + ["After the end"]


def test_a_paragraph_of_several_blocks(tmp_path):
    (path := tmp_path / "a.html").write_text("<pre>" + "a  bank\n" * 99_999 + "é", "utf-8")
    assert texts(path) == ["a bank " * 99_999 + "é"]


def test_xhtml_declares_its_encoding_as_xml_does(tmp_path):
    page = '<?xml version="1.0" encoding="iso-8859-2"?><html><p>Łódź'
    (path := tmp_path / "a.xhtml").write_bytes(page.encode("iso8859-2"))
    assert texts(path) == ["Łódź"]


def pdf(pages):
    """Each page shows its number."""
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(pages))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages{font}/Kids[{kids}]/Count {pages}>>"]
    for number in range(pages):
        objects.append(f"<</Type/Page/Parent 2 0 R/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<<>>stream\nBT /F 12 Tf ({number})Tj ET\nendstream")
    body = "".join(f"{n} 0 obj\n{one}\nendobj\n" for n, one in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>".encode()


def test_pdf_files_are_read_side_by_side_and_after_a_break(tmp_path):
    pytest.importorskip("pypdfium2")
    (long := tmp_path / "a.pdf").write_bytes(pdf(1200))
    (packed := tmp_path / "b.pdf.gz").write_bytes(gzip.compress(pdf(3)))
    (broken := tmp_path / "c.pdf").write_bytes(pdf(3).replace(b"/Count 3", b"/Count 4"))
    next(read_documents(long))
    with pytest.raises(InputError, match=r"c\.pdf, page 4 is damaged"):
        texts(broken)
    with ThreadPoolExecutor(2) as threads:
        found = list(threads.map(texts, [long, packed]))
    assert found == [list(map(str, range(1200))), ["0", "1", "2"]]


def test_a_scanned_page_among_others_is_named(tmp_path, caplog):
    pytest.importorskip("pypdfium2")
    picture = b"BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"
    content = pdf(3).replace(b"BT /F 12 Tf (1)Tj ET", picture).replace(b"(2)", b"()")
    (path := tmp_path / "a.pdf").write_bytes(content)
    assert texts(path) == ["0", ""]
    assert "a.pdf, page 2: a picture" in caplog.text
