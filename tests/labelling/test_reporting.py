import json
import re
import shutil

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


def test_in_a_browser_users_text_stays_text(entries, page, open_tab):
    row = {"id": HOSTILE, "word": HOSTILE, "text": f"{HOSTILE} [[bank]]", "sense": HOSTILE}
    row |= {"start": len(HOSTILE) + 3, "end": len(HOSTILE) + 7, "genre": HOSTILE}
    entries([row, row | {"id": "2", "sense": "", "genre": "news"}], by="genre")
    tab = open_tab(page.as_uri())
    assert tab.text_content("h1") == HOSTILE.strip()
    assert tab.locator("td.before").all_text_contents() == [f"{HOSTILE} "] * 2
    assert tab.locator("#share-bars th > bdi").all_text_contents() == [HOSTILE[:-2], "news"]
    assert (tab.locator("script").count(), tab.locator("img").count()) == (2, 0)


def test_in_a_browser_the_concordance_sorts_filters_and_explains(entries, rows, page, open_tab):
    rows[3]["sense"] = "river"
    [bank], tab = entries(rows), open_tab(page.as_uri())

    def texts(selector):
        return [text.strip() for text in tab.locator(selector).all_text_contents()]

    for _ in range(2):
        tab.click("th.before button")
    assert texts("td.before") == [f"Row{number}" for number in reversed(range(60))]
    tab.click("#views >> text=Least sure")
    scores = sorted(row["score"] for row in bank["rows"] if row["source"] != "given")
    assert list(map(float, texts("td.score"))) == pytest.approx(scores, abs=0.0051)
    tab.click("#views >> text=Labels that look wrong")
    doubt = f"looks like money ({bank['rows'][3]['alternative_score']:.2f})"
    assert texts("td.before, td.source") == ["Row3", doubt]
    tab.focus("#rows tr")
    assert texts("#neighbours .sense") == ["money"] * 3
    tab.keyboard.press("Escape")
    tab.click("#views button")
    tab.click("#senses button")
    assert {*texts("td.answer")} == {bank["senses"][0]["name"]}


def test_in_a_browser_another_word_opens_after_a_row_was_chosen(
    entries, rows, make_rows, page, open_tab
):
    entries(rows + make_rows("shore", river=3))
    tab = open_tab(page.as_uri())
    tab.locator("#rows tr").nth(20).focus()
    assert tab.is_visible("#detail")
    tab.click("#words >> text=shore")
    tab.wait_for_selector("h1:text('shore')")
    assert tab.is_hidden("#detail")


@pytest.mark.parametrize(("groups", "lines"), [(("1990", "2010"), 2), (("news", "prose"), 0)])
def test_in_a_browser_years_get_lines_and_other_groups_bars(
    entries, rows, page, open_tab, groups, lines
):
    for number, row in enumerate(rows):
        row["when"] = groups[number >= 40]  # 30 of 40 rows are money, and then none of 20
    entries(rows, by="when")
    tab = open_tab(page.as_uri())
    assert tab.locator("#share-lines polyline").count() == lines
    assert tab.is_visible("#share-bars") == (not lines)
    cells = tab.locator("#share-bars td").all_text_contents()
    shares = [int(re.search(r"\d+", cell)[0]) for cell in cells]
    assert shares == pytest.approx([75, 25, 0, 100], abs=2)
