import threading
import time
from unittest.mock import Mock

import pytest
from rich.console import Console

import fastwsd
from fastwsd.errors import InputError
from fastwsd.labelling.screen import draw
from fastwsd.labelling.session import Session


def answers_in(path):
    return {i.id: i.row["sense"] for i in fastwsd.read(path) if i.senses or i.unsure}


@pytest.mark.parametrize("name", ["uses.csv", "uses.tsv", "uses.xlsx", "uses.jsonl"])
def test_each_answer_and_each_undo_is_on_disk_at_once(table, make_rows, wsd, name):
    path = table(make_rows(money=6, river=6), name)
    session, given = Session(path, wsd), {}
    for sense in ["01", "=1+1", "?", "1.10"]:
        given[session.current.id] = sense
        session.answer(sense)
        assert answers_in(path) == given
    while given:
        assert session.undo()
        assert session.current.id == given.popitem()[0]
        assert answers_in(path) == given
    assert not session.undo()
    assert [i.row["truth"] for i in fastwsd.read(path)] == ["money"] * 6 + ["river"] * 6


def test_a_few_answers_reach_a_rare_sense(table, make_rows, wsd):
    session = Session(table(make_rows(money=120, river=40, plane=4)), wsd)
    for _ in range(8):
        session.answer(session.current.row["truth"])
    assert set(session.word.senses) == {"money", "river", "plane"}


def test_choosing_ahead_asks_each_row_once_despite_undo(table, make_rows, wsd, monkeypatch):
    monkeypatch.setattr("fastwsd.labelling.session.MANY_LABELS", 2)
    rows = make_rows(money=6, river=6) + make_rows("bass", money=3, river=3)
    session, asked = Session(path := table(rows), wsd), []
    while session.current:
        asked.append(session.current.id)
        session.answer(truth := session.current.row["truth"])
        if len(asked) % 3 == 0:
            session.undo()
            session.answer(truth)
        if len(asked) % 5 == 0:
            session.next_word()
    assert sorted(asked) == sorted(row["id"] for row in rows)
    assert answers_in(path) == {row["id"]: row["truth"] for row in rows}


def test_the_next_row_depends_on_what_was_answered(table, make_rows, wsd):
    session = Session(table(make_rows(money=40, river=40, plane=40)), wsd)

    def asked(answer):
        ids = []
        for turn in range(10):
            ids.append(session.current.id)
            session.answer(answer(turn))
        while session.undo():
            pass
        return ids

    truthful = asked(lambda turn: session.current.row["truth"])
    assert asked(lambda turn: session.current.row["truth"]) == truthful
    assert asked(lambda turn: "ab"[turn % 2]) != truthful


def test_every_open_row_of_every_word_is_asked_once(table, make_rows, wsd):
    rows = make_rows(money=5) + make_rows("shore", river=1) + make_rows("bill", money=1)
    rows[0]["sense"], rows[1]["sense"], rows[6]["sense"] = "money", "?", "money"
    path = table(rows)
    before = path.read_bytes()
    session, asked = Session(path, wsd), []
    while session.current:
        asked.append(session.current.id)
        session.skip()
    assert asked[0] == "shore-0"  # the word with the fewest labels
    assert sorted(asked) == ["bank-2", "bank-3", "bank-4", "shore-0"]
    assert (session.answers, path.read_bytes()) == (0, before)
    assert session.undo()
    assert session.current.id == asked[-1]


def test_a_retyped_sense_is_the_known_one_and_an_undone_one_is_forgotten(table, make_rows, wsd):
    session = Session(table(make_rows(money=5)), wsd)
    for sense in ["big money", " Big  MONEY ", "mnoey"]:
        session.answer(sense)
    session.undo()
    assert list(session.word.senses) == ["big money"]
    assert (session.word.counts(), session.answers) == ({"big money": 2}, 2)


def test_confirming_a_prediction_makes_one_label(tmp_path, make_rows, wsd):
    rows = make_rows(money=6, river=6)
    rows[0]["sense"], rows[6]["sense"] = "money", "river"
    wsd.fit(rows).results_.write(path := tmp_path / "out.csv")
    session = Session(path, wsd)
    asked = session.current
    session.answer(asked.row["predicted"])
    assert set(answers_in(path)) == {"bank-0", "bank-6", asked.id}


def test_an_inventory_gives_the_senses_and_refuses_others(table, tmp_path, make_rows, wsd):
    senses = tmp_path / "senses.csv"
    senses.write_text("word,sense,definition\nbank,river,a slope\nbank,money,a firm\n")
    session = Session(path := table(make_rows(money=3)), wsd, senses=senses)
    assert list(session.word.senses.items()) == [("river", "a slope"), ("money", "a firm")]
    with pytest.raises(InputError, match="mnoey"):
        session.answer("mnoey")
    session.answer("MONEY")
    assert list(answers_in(path).values()) == ["money"]


def test_another_program_s_edit_is_not_overwritten(table, make_rows, wsd):
    session = Session(path := table(make_rows(money=3)), wsd)
    asked, edited = session.current, path.read_bytes() + b"x,bank,A bank.,river,river\n"
    path.write_bytes(edited)
    with pytest.raises(InputError, match="changed by another program"):
        session.answer("money")
    assert (path.read_bytes(), session.current, session.word.labels) == (edited, asked, {})


def test_the_estimate_rises_with_the_answers_and_follows_an_undo(table, make_rows, wsd):
    session, estimates = Session(table(make_rows(money=40, river=40)), wsd), []
    assert session.word.accuracy is None
    for _ in range(12):
        session.answer(session.current.row["truth"])
        estimates.append(session.word.accuracy)
    assert estimates[1].accuracy < estimates[-1].accuracy
    assert estimates[1].low < 0.8 < estimates[-1].low
    session.undo()
    assert session.word.accuracy == estimates[-2]
    (console := Console(width=80, record=True)).print(draw(session, "", None, console))
    assert f"accuracy {estimates[-2]}" in console.export_text()


class Gated:
    """Encodes only as many batches as it is let."""

    def __init__(self, encoder):
        self.encoder, self.turns, self.words = encoder, threading.Semaphore(0), []

    def encode(self, instances):
        assert self.turns.acquire(timeout=60)
        self.words += [instance.word for instance in instances]
        return self.encoder.encode(instances)


@pytest.fixture
def gated(wsd, monkeypatch):
    monkeypatch.setattr("fastwsd.labelling.background.FIRST_WAIT_SECONDS", 0)
    monkeypatch.setattr("fastwsd.labelling.background.SECONDS_BEFORE_REBUILDING", 0)
    yield (encoder := Gated(wsd.encoder))
    encoder.turns.release(99)


def let_encode(session, gated, batches, rows):
    for _ in range(batches):
        gated.turns.release()
    deadline = time.monotonic() + 60
    while session.encoding.done < rows and time.monotonic() < deadline:
        time.sleep(0.01)
    assert session.encoding.done == rows


def test_questions_do_not_wait_for_the_encoder_and_then_follow_it(
    table, make_rows, wsd, gated, monkeypatch
):
    path = table(make_rows(money=150, river=150))
    session = Session(path, fastwsd.Disambiguator(gated))
    for batches, rows in (0, 0), (1, 32), (9, 300):
        let_encode(session, gated, batches, rows)
        for _ in range(4):
            session.answer(session.current.row["truth"])
        assert (session.word.accuracy is None) == (rows == 0)
    assert len(answers_in(path)) == 12
    monkeypatch.setattr("fastwsd.labelling.background.FIRST_WAIT_SECONDS", 60)
    assert session.current == Session(path, wsd).current


def test_the_word_on_the_screen_is_encoded_first(table, make_rows, gated):
    rows = [row for word in ("bank", "bass", "bill") for row in make_rows(word, money=200)]
    session = Session(table(rows), fastwsd.Disambiguator(gated))
    let_encode(session, gated, 1, 32)
    session.next_word()
    session.next_word()
    let_encode(session, gated, 2, 128)
    assert gated.words[:32] + gated.words[64:] == ["bank"] * 32 + ["bill"] * 64


def test_an_error_of_the_encoder_reaches_the_caller_and_loses_no_answer(table, make_rows, gated):
    gated.encoder = Mock(encode=Mock(side_effect=InputError("broken")))
    session = Session(path := table(make_rows(money=9)), fastwsd.Disambiguator(gated))
    gated.turns.release()
    session.encoding._thread.join()
    with pytest.raises(InputError, match="broken"):
        session.answer("money")
    assert list(answers_in(path).values()) == ["money"]
