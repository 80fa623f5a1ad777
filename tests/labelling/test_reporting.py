import html
import json
import re
import shutil
import subprocess

import lxml.html
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import fastwsd
from fastwsd.errors import InputError
from fastwsd.labelling.layout import lay_out

HOSTILE = "</script><!--<script><img src=x onerror=alert(1)> $style & \u2028"


@pytest.fixture
def rows(make_rows):
    """Thirty rows of each of two senses, of which every third is labelled."""
    rows = make_rows(money=30, river=30)
    for row in rows[::3]:
        row["sense"] = row["truth"]
    return rows


@pytest.fixture
def page(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture
def entries(page, wsd):
    def entries(instances, **options):
        fastwsd.report(instances, page, wsd, **options)
        return json.loads(lxml.html.parse(page).find(".//script[@id='data']").text)

    return entries


def test_rows_have_propagate_s_answers_and_each_is_encoded_once(entries, rows, make_rows, wsd):
    bank, shore = entries(make_rows("shore", river=3) + rows)
    assert wsd.encoder.encoder.rows_encoded == 63
    assert not hasattr(wsd, "results_")
    expected = wsd.fit(rows).results_.predictions
    assert [row["answer"] for row in bank["rows"]] == [row["truth"] for row in rows]
    assert [row["source"] for row in bank["rows"]] == [p.source for p in expected]
    assert bank["rows"][1]["score"] == expected[1].score
    assert re.fullmatch(r"9\d% \(\d\d% to \d+%\)", bank["accuracy"])
    assert all(bank["rows"][s["typical"]]["answer"] == s["name"] for s in bank["senses"])
    assert {row["source"] for row in shore["rows"]} == {"none"}
    assert "No row is labelled" in shore["notes"][0]


def test_neighbours_are_the_nearest_other_labelled_rows(entries, rows, wsd):
    [bank] = entries(rows)
    distances = cdist(*[wsd.encoder.encode(fastwsd.read(rows))] * 2, "cosine")
    distances[:, [not row["sense"] for row in rows]] = np.inf
    np.fill_diagonal(distances, np.inf)
    for row, own in zip(bank["rows"], distances, strict=True):
        indices, cosines = map(list, zip(*row["neighbours"], strict=True))
        assert indices == own.argsort()[:3].tolist()
        assert cosines == pytest.approx(1 - own[indices], abs=0.006)


def test_a_wrong_label_is_the_only_one_doubted(entries, rows):
    rows[3]["sense"] = "river"
    [bank] = entries(rows)
    assert {row["id"]: row["alternative"] for row in bank["rows"] if "alternative" in row} == {
        "bank-3": "money"
    }


def test_an_unlabelled_sense_is_far_and_a_single_sense_is_noted(entries, make_rows, tmp_path):
    rows = make_rows(money=30, plane=3)
    for row in rows[:9]:
        row["sense"] = "money"
    senses = tmp_path / "senses.csv"
    senses.write_text("word,sense,definition\nbank,money,a firm\nbank,plane,a turn\n")
    [bank] = entries(rows, senses=senses)
    assert all(row.get("far") for row in bank["rows"][30:])
    assert [(s["name"], s["definition"]) for s in bank["senses"]] == [
        ("money", "a firm"),
        ("plane", "a turn"),
    ]
    assert bank["notes"] == []  # A defined sense needs no label.
    senses.write_text("word,sense\nbank,money\nbank,plane\n")
    [bank] = entries(rows, senses=senses)
    assert all(row.get("far") for row in bank["rows"][30:])
    assert re.search("Only one sense.*labelled or defined: plane", " ".join(bank["notes"]))


def test_a_table_s_own_predictions_are_shown_and_are_no_labels(entries, rows, wsd):
    output = wsd.fit(rows).results_.to_rows()
    output[1] |= {"sense": "river", "predicted": "river", "score": "0,51"}
    output[2] |= {"sense": "", "predicted": "", "best_guess": "money", "score": "n/a"}
    [bank] = entries(output)
    stale, empty = bank["rows"][1:3]
    assert (stale["answer"], stale["score"], stale["source"]) == ("river", 0.51, "propagated")
    assert [rows[index]["sense"] for index, _ in stale["neighbours"]] == ["money"] * 3 + ["river"]
    assert (empty["answer"], empty["guess"], empty["score"]) == ("", "money", None)
    assert "would change 1 of them" in bank["notes"][0]


def test_predictions_without_their_labels(entries, rows, make_rows, wsd):
    [bank] = entries(wsd.fit(rows).apply(make_rows(money=2, river=1)).to_rows())
    assert [row["answer"] for row in bank["rows"]] == ["money", "money", "river"]
    assert "name their table too" in bank["notes"][0]


def test_the_page_holds_no_address_no_other_column_and_no_distant_text(entries, page):
    text = "secret " + "word " * 80 + "bank"
    entries([{"word": "bank", "text": text, "sense": "a", "patient": "confidential"}])
    assert not re.search("https?:|src=|href=|secret|confidential", page.read_text("utf-8"))


def test_only_a_page_is_overwritten(rows, tmp_path, wsd):
    fastwsd.write(fastwsd.read(rows), table := tmp_path / "uses.csv")
    misnamed = shutil.copy(table, tmp_path / "uses.html")
    for source in (table, misnamed):
        with pytest.raises(InputError, match=source.name):
            fastwsd.report(source, source, wsd)
        assert len(fastwsd.read(source)) == 60


def test_the_whole_path(cli, rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\n".join(row["text"].replace("[[bank]]", "bank") + "." for row in rows)
    (tmp_path / "notes.txt").write_text(text)
    assert cli("find", "bank", "-i", ".", "-o", "uses.csv").code == 0
    assert cli("suggest", "uses.csv", "-n", 8, "--model", "cues", "-o", "sheet.xlsx").code == 0
    sheet = fastwsd.read("sheet.xlsx")
    fastwsd.write([i.relabel(rows[int(i.row["line"]) - 1]["truth"]) for i in sheet], "sheet.xlsx")
    assert cli("propagate", "uses.csv", "sheet.xlsx", "--model", "cues", "-o", "out.csv").code == 0
    assert cli("report", "out.csv", "--model", "cues", "-o", "report.html").code == 0
    [bank] = json.loads(lxml.html.parse("report.html").find(".//script[@id='data']").text)
    assert [row["answer"] for row in bank["rows"]] == [row["truth"] for row in rows]
    assert sum(row["source"] == "given" for row in bank["rows"]) == 8
    assert (bank["rows"][4]["place"], bank["notes"]) == ("notes.txt, line 5", [])


def test_the_map_keeps_apart_groups_that_two_components_cannot():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(12), 25)
    vectors = 8 * np.eye(40)[groups] + rng.normal(size=(300, 40))
    points = lay_out(vectors)
    distances = cdist(points, points) + np.eye(300) * 9
    assert (groups[distances.argmin(axis=1)] == groups).mean() > 0.97
    assert np.array_equal(points, lay_out(vectors))


@pytest.mark.parametrize("shape", [(1, 5), (2, 5), (9, 1), (40, 5)])
@pytest.mark.parametrize("spread", [0, 1])
def test_few_or_equal_vectors_have_a_place_on_the_map(shape, spread):
    points = lay_out(spread * np.random.default_rng(0).normal(size=shape))
    assert points.shape == (shape[0], 2)
    assert (abs(points - 0.5) <= 0.5001).all()


def in_a_browser(page):
    """The document after its scripts have run."""
    browser = next(filter(shutil.which, ["chromium", "chromium-browser", "google-chrome"]), None)
    if not browser:
        pytest.skip("Chromium is not installed")
    options = ["--headless", "--no-sandbox", f"--user-data-dir={page.parent / 'profile'}"]
    command = [browser, *options, "--dump-dom", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout
    return lxml.html.fromstring(shown.decode())


def test_in_a_browser_users_text_stays_text(entries, page):
    row = {"id": HOSTILE, "word": HOSTILE, "text": f"{HOSTILE} [[bank]]", "sense": HOSTILE}
    row |= {"start": len(HOSTILE) + 3, "end": len(HOSTILE) + 7}
    entries([row, row | {"id": "2", "sense": ""}])
    document = in_a_browser(page)
    assert document.findtext(".//h1") == HOSTILE.strip()
    assert [cell.text_content() for cell in document.find_class("before")[1:]] == [
        f"{HOSTILE} "
    ] * 2
    assert (len(document.findall(".//script")), document.findall(".//img")) == (2, [])


def test_in_a_browser_the_concordance_sorts_filters_and_explains(entries, rows, page):
    rows[3]["sense"] = "river"
    [bank] = entries(rows)
    clicks = """<script>
      const all = (selector) => [...document.querySelectorAll(selector)];
      const texts = (selector) => all(selector).map((node) => node.textContent.trim());
      const seen = {};
      for (const _ of "ab") all("th.before button")[0].click();
      seen.descending = texts("td.before");
      all("#views button")[1].click();
      seen.scores = texts("td.score");
      all("#views button")[3].click();
      seen.doubted = texts("td.before, td.source");
      all("#rows tr")[0].dispatchEvent(new Event("focus"));
      seen.neighbours = texts("#neighbours .sense");
      all("#views button")[0].click();
      all("#senses button")[0].click();
      seen.senses = [...new Set(texts("td.answer"))];
      document.title = JSON.stringify(seen);
    </script>"""
    without_policy = re.sub("<meta http-equiv[^>]*>", "", page.read_text("utf-8"))
    page.write_text(without_policy + clicks, "utf-8")
    seen = json.loads(html.unescape(in_a_browser(page).findtext(".//title")))
    scores = sorted(row["score"] for row in bank["rows"] if row["source"] != "given")
    assert list(map(float, seen.pop("scores"))) == pytest.approx(scores, abs=0.0051)
    assert seen == {
        "descending": [f"Row{number}" for number in reversed(range(60))],
        "doubted": ["Row3", f"looks like money ({bank['rows'][3]['alternative_score']:.2f})"],
        "neighbours": ["money"] * 3,
        "senses": [bank["senses"][0]["name"]],
    }


def test_in_a_browser_another_word_opens_after_a_row_was_chosen(entries, rows, make_rows, page):
    entries(rows + make_rows("shore", river=3))
    clicks = """<script>
      const errors = [];
      addEventListener("error", (event) => errors.push(event.message));
      document.querySelectorAll("#rows tr")[20].dispatchEvent(new Event("focus"));
      location.hash = "shore";
      dispatchEvent(new Event("hashchange"));
      document.title = JSON.stringify([errors, document.querySelector("#detail").hidden]);
    </script>"""
    page.write_text(re.sub("<meta http-equiv[^>]*>", "", page.read_text("utf-8")) + clicks, "utf-8")
    document = in_a_browser(page)
    assert (document.findtext(".//h1"), document.findtext(".//title")) == ("shore", "[[],true]")
