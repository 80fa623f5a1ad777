import json

import lxml.html
import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency
from sklearn.metrics import adjusted_rand_score

import fastwsd
from fastwsd.errors import InputError, OverwriteError
from fastwsd.labelling.keywords import signed_log_likelihood


def test_each_word_s_topics_are_found_and_described(make_rows, wsd):
    rows = make_rows(money=50, river=30) + make_rows("bass", river=40)
    found = fastwsd.discover(rows[::-1], wsd)
    names = {("bank", "money"): "bank#1", ("bank", "river"): "bank#2", ("bass", "river"): "bass#1"}
    assert found.to_rows() == [
        row | {"cluster": names[row["word"], row["truth"]]} for row in rows[::-1]
    ]
    bass, money, river = found.clusters
    assert [bass.share, money.share, river.share] == [1, 50 / 80, 30 / 80]
    assert {*river.keywords} == {"mud", "reeds", "water", "fish", "flood", "boat"}
    assert [found.instances[row].row["truth"] for row in river.typical] == ["river"] * 5
    assert river.sense is None
    assert len(fastwsd.discover(rows, wsd, k=3).clusters) == 6
    with pytest.raises(InputError, match="from 1 to 100"):
        fastwsd.discover(rows, wsd, k=0)


def test_keywords_are_ranked_by_scipy_s_g_test():
    inside, outside = np.array([9, 1, 5]), np.array([2, 20, 0])
    tables = [[[a, 10 - a], [b, 30 - b]] for a, b in zip(inside, outside, strict=True)]
    expected = [chi2_contingency(table, False, "log-likelihood")[0] for table in tables]
    assert signed_log_likelihood(inside, 10, outside, 30) == pytest.approx(
        expected * np.r_[1, -1, 1]
    )


def test_a_cluster_that_no_label_or_definition_explains_is_new(make_rows, wsd):
    rows = make_rows(money=40, river=30, plane=20)
    glossary = [
        {"word": "bank", "sense": "money", "definition": "loan cash cheque credit"},
        {"word": "bank", "sense": "river", "examples": "mud reeds bank water fish"},
    ]
    by_glossary = fastwsd.discover(rows, wsd, senses=glossary)
    for row in rows[:70:10]:
        row["sense"] = row["truth"]
    for found in by_glossary, fastwsd.discover(rows, wsd):
        assert [one.sense for one in found.clusters] == ["money", "river", ""]
        assert "bank#3 22%, 20 rows, NEW" in repr(found)


def test_naming_labels_only_the_rows_that_were_shown(make_rows, wsd):
    found = fastwsd.discover(rows := make_rows(money=40, river=30, plane=20), wsd)
    labels = found.name({"bank#1": "money", "bank#2": "slope", "bank#3": "slope"})
    assert len(labels) == 15
    assert all(one.marked in repr(found) for one in labels)
    assert wsd.fit(rows, labels).transduction_ == ["money"] * 40 + ["slope"] * 50
    with pytest.raises(InputError, match="no cluster bank#4"):
        found.name({"bank#4": "other"})


@pytest.mark.parametrize("name", ["uses.csv", "uses.xlsx"])
def test_the_command_runs_again_in_place_and_keeps_a_user_s_own_clusters(
    cli, table, make_rows, name
):
    path = table([row | {"cluster": "7"} for row in make_rows(money=20, river=12)], name)
    for k in 3, 2:
        outcome = cli("discover", path, "-k", k, "--model", "cues", "-o", path)
        assert outcome.code == 0, outcome.err
    rows = [one.row for one in fastwsd.read(path)]
    assert [row["cluster"] for row in rows] == ["bank#1"] * 20 + ["bank#2"] * 12
    assert {(row["input_cluster"], row["sense"]) for row in rows} == {("7", "")}
    assert "input_input_cluster" not in rows[0]
    piped = cli("discover", path, "-k", 1, "--model", "cues").out.splitlines()
    assert [json.loads(line)["cluster"] for line in piped] == ["bank#1"] * 32


def test_a_name_typed_over_a_cluster_is_not_overwritten(tmp_path, make_rows, wsd):
    found = fastwsd.discover(make_rows(money=20, river=12), wsd)
    found.write(path := tmp_path / "out.csv")
    fastwsd.discover(found.instances, wsd, k=3).write(path)
    path.write_text(path.read_text().replace("bank#1", "money"))
    with pytest.raises(OverwriteError, match="'money' in the column 'cluster'"):
        found.write(path)


def test_a_notebook_gets_tables_in_which_text_stays_text(make_rows, wsd):
    rows = make_rows(money=40, river=30)
    for row in rows:
        row["text"] += " <b>"
    rows[0]["sense"] = rows[-1]["sense"] = "<i>"
    for result, lines in (fastwsd.discover(rows, wsd), 2), (wsd.fit(rows).results_, 50):
        shown = lxml.html.fromstring(result._repr_html_())
        assert len(shown.findall(".//tbody/tr")) == lines
        assert "<b>" in shown.text_content()
        assert not shown.xpath(".//b|.//i")
        pd.testing.assert_frame_equal(result.to_frame(), pd.DataFrame(result.to_rows()))


def test_the_default_encoder_finds_the_example_s_senses(example):
    frame = fastwsd.discover(example.with_name("uses.csv")).to_frame()
    senses = fastwsd.Disambiguator().fit(example).predict(frame)
    assert adjusted_rand_score(senses, frame["cluster"]) > 0.9
