import pytest

from fastwsd import read, score, write
from fastwsd.data.instance import Prediction
from fastwsd.errors import InputError


@pytest.fixture
def files(tmp_path):
    def save(gold, answers, suffix=".key"):
        paths = tmp_path / f"gold{suffix}", tmp_path / f"answers{suffix}"
        for path, text in zip(paths, (gold, answers), strict=True):
            path.write_text(text)
        return paths

    return save


def counts(result):
    return pytest.approx((result.correct, result.attempted, result.total))


def test_senseval_rules(files):
    gold = "w 1 a\nw 2 a b\nw 3 U\nw 4 b\n"
    result = score(*files(gold, "w 1 a/0.3 b/0.2\nw 2 a/3 c/1 !! a comment\nw 3 U\nw 4\n"))
    assert counts(result) == (2.05, 2.5, 4)
    assert (result.precision, result.recall) == pytest.approx((0.82, 0.5125))
    assert result.f1 == pytest.approx(2 * 0.82 * 0.5125 / (0.82 + 0.5125))


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ("w 1 a/0.9 b", (0.5, 1, 1)),
        ("w 1 b\nw 1 a", (0, 1, 1)),
        ("w 2 a\nw 1 a", (1, 1, 1)),
        ("w.n 1 a", (1, 1, 1)),
        ("w 1 A", (0, 1, 1)),
        ("", (0, 0, 1)),
    ],
    ids=["missing weight", "first line", "not in key", "item", "case", "nothing"],
)
def test_senseval_answer_lines(files, answers, expected):
    assert counts(score(*files("w 1 a\n", answers))) == expected


def test_coarse_grain(files, tmp_path):
    paths = files("w 1 A.1\nw 2 b\n", "w 1 A.2.x\nw 2 A.1/0.5 b/0.5\n")
    with pytest.raises(InputError, match="needs a sense map"):
        score(*paths, grain="coarse")
    (tmp_path / "sensemap").write_text("A\nA.1 2 A\nA.2.x 1 A.2 2 A\n")
    assert score(*paths).correct == 0.5
    assert score(*paths, grain="coarse").correct == 1.5
    assert score(*paths, sense_map=tmp_path / "sensemap").correct == 1.5


def test_all_words_rules(files):
    gold = "t0 art%1:09:00::\nt1 ring%2:39:00:: ring%2:39:01::\nt2 odd%5:00:00:strange:00\n"
    result = score(*files(gold, "t0 art%1:09:00::\nt1 ring%2:39:01::\nt1 x\nt1 x\nt9 y\n"))
    assert counts(result) == (1.5, 2, 3)
    assert {pos: part.recall for pos, part in result.by_pos.items()} == {"a": 0, "n": 1, "v": 0.5}
    assert list(result.by_word) == ["art.n", "odd.a", "ring.v"]


def test_items_that_differ_by_part_of_speech_stay_apart(files):
    result = score(*files("w.n 1 a\nw.v 1 b\n", "w.v 1 b\nw.n 1 b\n"))
    assert {word: part.f1 for word, part in result.by_word.items()} == {"w.n": 0, "w.v": 1}
    assert list(result.by_pos) == ["n", "v"]


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".key"])
def test_a_table_as_gold(tmp_path, suffix, with_ids):
    senses = ["money", "River side", "money", "money"]
    gold = [
        {"word": "bank", "text": f"Bank {n // 2}.", "sense": sense}
        | ({"id": -n} if with_ids else {})
        for n, sense in enumerate(senses)
    ]
    predictions = [Prediction(s, s, 1, "propagated") for s in ("x", "river side", "x", "")]
    answers = tmp_path / f"answers{suffix}"
    write(read([gold[0], *[row | {"sense": ""} for row in gold[1:]]]), answers, predictions)
    # A table shows that its first label was given. In a key it is merely unanswered.
    assert counts(score(gold, answers)) == (1, 2, 4 if suffix == ".key" else 3)


def test_tables_need_only_ids_and_senses(files):
    assert score(*files("id,sense\n1,a\n2,b\n", "sense;id\nb;2\nb;1\n", ".csv")).f1 == 0.5


def test_answers_in_the_order_of_the_gold():
    gold = read([{"word": "a", "text": "a", "sense": sense} for sense in ("x", "y", "", "y")])
    answers = [Prediction("x", "x", 1, "fallback"), "x", "x", None]
    assert counts(score(gold, answers)) == (1, 2, 3)
    with pytest.raises(InputError, match="2 answers for 4 instances"):
        score(gold, answers[:2])


@pytest.mark.parametrize(
    ("gold", "answers", "message"),
    [
        ("", "w 1 a", "holds no senses"),
        ("w 1 a\nw 2 a\nw 3", "w 1 a", "gold.key, line 3: .* cut short"),
        ("w 1 a", "v 7 a", "no instance in common"),
        ("w 1 a", "w 1 a/-1", "answers.key, line 1: a weight"),
    ],
)
def test_faults_are_named(files, gold, answers, message):
    with pytest.raises(InputError, match=message):
        score(*files(gold, answers))


def test_senseval2_most_frequent_sense_as_published(data):
    answers = data / "senseval2/official_system_answers/answers/baseline_commonset.gz"
    result = score(data / "senseval2/test/key", answers)
    assert (round(100 * result.f1, 1), result.total, len(result.by_word)) == (47.6, 4328, 73)
    assert sum(part.total for part in result.by_pos.values()) == 4328


@pytest.mark.parametrize("suffix", [".key", ".csv"])
def test_senseval2_from_its_markup_to_its_key(data, tmp_path, suffix):
    [markup], key = data.glob("senseval2/test/*.xml"), data / "senseval2/test/key"
    right = [instance.senses[0] for instance in read(markup, key)]
    write(read(markup), tmp_path / f"out{suffix}", right)
    assert counts(score(key, tmp_path / f"out{suffix}")) == (4328, 4328, 4328)


def test_all_words_first_sense_as_published(data):
    answers = data / "all-words/Output_Systems_ALL/WNFirstsense.key"
    result = score(data / "all-words/ALL/ALL.gold.key.txt", answers)
    assert (round(100 * result.f1, 1), result.total) == (65.2, 7253)
