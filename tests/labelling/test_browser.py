import http.client
import json
import os
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest

import fastwsd
from fastwsd.labelling.live import LiveSession
from fastwsd.labelling.serving import Page, served

HOSTILE = "<img src=x onerror=alert(1)> $& {file}"


@pytest.fixture
def serve(wsd):
    with ExitStack() as stack:
        yield lambda path, **options: stack.enter_context(
            served(Page(LiveSession(path, wsd, **options)), path.name)
        )


@pytest.fixture
def labelled(make_rows):
    rows = make_rows(money=40, river=30, plane=20)
    rows[0]["sense"], rows[40]["sense"] = "money", "river"
    return rows


def answers(path):
    return {one.id: one.given_sense for one in fastwsd.read(path) if one.given_sense}


def by_topic(path):
    return Counter((one.row["truth"], one.given_sense) for one in fastwsd.read(path) if one.senses)


def asked(tab):
    return tab.text_content("#passage h2").split()[0]


def press(tab, *keys, until):
    tab.evaluate("say('')")
    for key in keys:
        (tab.keyboard.press if len(key) == 1 or key.istitle() else tab.keyboard.type)(key)
    tab.wait_for_selector(until if until.startswith("#") else f"#message:has-text({until!r})")


def opened(open_tab, address):
    (tab := open_tab(address)).wait_for_selector(".cluster")
    return tab


def test_the_keyboard_alone_names_clusters_answers_and_undoes(serve, open_tab, table, make_rows):
    path = table(make_rows(money=90, river=60))
    before, tab = path.read_bytes(), opened(open_tab, serve(path))
    shown = {}
    for name in "money", "river":
        press(tab, "c", until="#offered :checked")
        shown[name] = tab.evaluate("""() => [...byId("offered").children].filter((line) =>
          line.getBoundingClientRect().bottom <= byId("offered").getBoundingClientRect().bottom + 1
        ).length""")
        press(tab, name, "Enter", until=f"Saved: {name}, for {shown[name]} rows")
    assert by_topic(path) == {(name, name): count for name, count in shown.items()}
    assert 5 < shown["money"] < 30
    shares = tab.locator("#senses .heading small").all_text_contents()
    assert [share.split(" · ")[:2] for share in shares] == [["60%", "90 rows"], ["40%", "60 rows"]]
    assert "accuracy: 9" in tab.text_content("#summary")
    rows = []
    for key, message in ("2", "Saved: river"), ("?", "Saved: ?"), ("s", "Skipped"):
        rows.append(asked(tab))
        press(tab, key, until=message)
    assert [answers(path).get(row) for row in rows] == ["river", "?", None]
    assert len({*rows, asked(tab)}) == 4
    for row in reversed(rows):
        press(tab, "u", until="Undone")
        assert asked(tab) == row
    for _ in shown:
        press(tab, "u", until="Undone")
    assert path.read_bytes() == before


def test_a_search_and_a_region_are_labelled_at_once(serve, open_tab, table, labelled):
    tab = opened(open_tab, serve(path := table(labelled)))
    press(tab, "/", "row4", "Enter", until="#offered :checked")
    tab.uncheck("#offered input >> nth=0")
    tab.fill("#typed", "found")
    press(tab, "Enter", until="Saved: found")
    # Row 4 was unticked, and row 40 has a label of its own.
    assert [row for row, sense in answers(path).items() if sense == "found"] == [
        f"bank-{number}" for number in range(41, 50)
    ]
    tab.click("#clear")
    tab.evaluate("scrollTo(0, 0)")
    box = tab.locator("#map").bounding_box()
    xs, ys = zip(*tab.evaluate("state.word.rows.slice(70).map((r) => map.place(r))"), strict=True)
    tab.mouse.move(box["x"] + min(xs) - 2, box["y"] + min(ys) - 2)
    tab.mouse.down()
    tab.mouse.move(box["x"] + max(xs) + 2, box["y"] + max(ys) + 2)
    tab.mouse.up()
    tab.click("#label-listed")
    tab.wait_for_selector("#offered :checked")
    tab.locator("#offered label").last.scroll_into_view_if_needed()
    tab.wait_for_selector("#confirm:text('Label 20 of 20 rows')")
    press(tab, "turn", "Enter", until="Saved: turn")
    assert by_topic(path)["plane", "turn"] == 20


def test_senses_are_merged_split_and_defined_and_text_stays_text(serve, open_tab, table, labelled):
    tab = opened(open_tab, serve(path := table(labelled[:70])))
    tab.click("[aria-label='Rename or merge river']")
    press(tab, "money", "Enter", until="river is now money")
    assert answers(path) == {"bank-0": "money", "bank-40": "money"}
    tab.click("[aria-label='Split money']")
    tab.click("[aria-label='Name money 2']")
    tab.wait_for_selector("#offered :checked")
    tab.fill("#typed", HOSTILE)
    press(tab, "Enter", until="Saved")
    assert {*by_topic(path)} == {("money", "money"), ("river", HOSTILE)}
    tab.click("[aria-label^=Define] >> nth=1")
    tab.fill("#typed", HOSTILE)
    press(tab, "Enter", until="uses.definitions.csv")
    tab = opened(open_tab, serve(path))
    assert tab.locator("#senses p:not(.example)").all_text_contents() == [HOSTILE]
    assert tab.locator("img").count() == 0


def test_a_second_tab_catches_up_and_undoes_nothing_unseen(serve, open_tab, table, labelled):
    first = opened(open_tab, address := serve(path := table(labelled)))
    second = opened(open_tab, address)
    second.evaluate("window.setTimeout = () => {}")  # It misses the next answer.
    second.wait_for_timeout(1100)
    row = asked(first)
    press(first, "1", until="Saved")
    press(second, "u", until="another tab")
    assert answers(path)[row] == "money"
    assert asked(second) == asked(first)
    press(second, "2", until="Saved")
    first.wait_for_selector("#summary:has-text('4 labels')")
    first.reload()
    first.wait_for_selector(".cluster")
    press(first, "u", until="Undone")
    assert len(answers(path)) == 3


def test_right_to_left_text_and_another_program_s_edit(serve, open_tab, table):
    texts = ["جلس على [[البنك]] أمس", "ذهب إلى [[البنك]] اليوم"]
    path = table([{"word": "بنك", "text": text} for text in texts])
    tab = opened(open_tab, serve(path))
    for part in "#rows", "#passage p":
        assert tab.eval_on_selector(part, "(node) => getComputedStyle(node).direction") == "rtl"
    path.write_bytes(edited := path.read_bytes() + b"\n")
    press(tab, "?", until="changed by another program")
    assert path.read_bytes() == edited


def test_the_command_keeps_what_it_confirmed_through_a_kill(open_tab, table, labelled):
    command = [sys.executable, "-m", "fastwsd", "label", path := table(labelled), "--browser"]
    settings = {"stdout": subprocess.PIPE, "text": True, "env": os.environ | {"BROWSER": "true"}}
    for labels in 2, 3:
        with (
            subprocess.Popen([*command, "--model", "cues"], **settings) as server,
            ExitStack() as stack,
        ):
            stack.callback(server.kill)
            tab = opened(open_tab, server.stdout.readline().strip())
            assert f"{labels} labels" in tab.text_content("#summary")
            press(tab, "1", until="Saved")
            if labels == 2:
                server.kill()
                tab.wait_for_selector("#message:has-text('The server has stopped')")
            else:
                tab.click("#finish")
                assert server.wait(60) == 0
    assert len(answers(path)) == 4


def test_only_its_own_page_is_answered(serve, table, labelled):
    address = urlsplit(serve(path := table(labelled)))
    home, origin = f"/?{address.query}", {"Origin": f"http://{address.netloc}"}
    edit = {"action": "label", "word": "bank", "rows": [1], "sense": "x"}

    def status(target, headers=origin, call=edit):
        with closing(http.client.HTTPConnection(address.netloc)) as connection:
            connection.request(
                "POST" if call else "GET", target, call and json.dumps(call), headers
            )
            return connection.getresponse().status

    assert address.hostname == "127.0.0.1"
    other = {
        "Host": f"example.test:{address.port}",
        "Origin": f"http://example.test:{address.port}",
    }
    for call in edit, None:
        assert status("/", call=call) == status("/?token=%C3%A9", call=call) == 403
        assert status(home, other, call) == status(home, {"Origin": "null"}, call) == 403
    assert status(home, {}) == 403
    assert status(f"/uses.csv?{address.query}", call=None) == 404
    assert status(home, call=edit | {"rows": [-1]}) == status(home, call={"action": "x"}) == 400
    assert status(home, origin | {"Content-Length": str(10**9)}) == 413
    assert status(home, call=edit | {"rows": [90]}) == status(home, {}, None) == 200
    assert len(answers(path)) == 2
    assert status(home) == 200
    assert answers(path)["bank-1"] == "x"


def test_many_labels_are_sampled_without_losing_a_rare_sense(table, make_rows, wsd):
    rows = make_rows(money=700, river=20)
    for row in rows[:602] + rows[-1:]:
        row["sense"] = row["truth"]
    session = LiveSession(table(rows), wsd)
    found = session.changes(session.word)
    assert [row["answer"] for row in found["rows"]] == [row["truth"] for row in rows]
    assert [row["source"] == "given" for row in found["rows"]] == [bool(r["sense"]) for r in rows]
    assert not rows[found["question"]]["sense"]
