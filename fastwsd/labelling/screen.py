"""What `label` shows. Users' text enters as `Text`, which Rich never reads as markup."""

from collections.abc import Iterable
from string import ascii_letters

from rich.cells import cell_len, set_cell_size
from rich.columns import Columns
from rich.console import Console, Group, RenderableType
from rich.constrain import Constrain
from rich.rule import Rule
from rich.text import Text

from fastwsd.data.terminal import printable, shorten
from fastwsd.labelling.discovering import Cluster
from fastwsd.labelling.editor import WordProgress
from fastwsd.labelling.excerpts import excerpt, origin, quote
from fastwsd.labelling.session import Session

COMMANDS = {
    "n": "new sense",
    "s": "skip",
    "?": "unsure",
    "u": "undo",
    "r": "rename",
    "c": "cluster",
    "w": "next word",
    "q": "quit",
}
SENSE_KEYS = "1234567890" + "".join(key for key in ascii_letters if key.lower() not in COMMANDS)
MAX_WIDTH = 100
MOST_PASSAGE_LINES, FEWEST_PASSAGE_LINES = 8, 4
OTHER_LINES = 8  # the heading, the rules, the passage's origin, the commands and the message


def lines_for_passage(word: WordProgress, console: Console) -> int:
    """Many senses take lines from the passage, but the first few do not make the screen jump."""
    spare = console.height - OTHER_LINES - max(8, len(word.senses))
    return min(MOST_PASSAGE_LINES, max(FEWEST_PASSAGE_LINES, spare))


def draw(
    session: Session,
    message: str,
    typed: str | None,
    console: Console,
    question: str = "Sense",
    cluster: Cluster | None = None,
) -> RenderableType:
    """The whole screen. `typed` answers `question`. A `cluster` takes the passage's place."""
    width, height = min(console.width, MAX_WIDTH), console.height
    passage_lines = lines_for_passage(session.word, console)
    sense_lines = max(1, height - OTHER_LINES - passage_lines)
    if typed is not None:
        prompt = Text.assemble((f"{printable(question)}: ", "bold"), typed, (" ", "reverse"))
        prompt.append("  Enter saves, Esc cancels", "dim")
    else:
        prompt = keys(item for item in COMMANDS.items() if item[0] != "w" or session.words[1:])
    if cluster:
        shown = typical_uses(session, cluster, width, passage_lines)
    else:
        shown = passage(session, width, passage_lines, console)
    body = Group(
        heading(session),
        Rule(style="dim"),
        *shown,
        Rule(style="dim"),
        senses(session, width, sense_lines),
        "",
        prompt,
        Text(printable(message), "italic"),
    )
    return Constrain(body, width)


def heading(session: Session) -> Text:
    word = session.word
    line = Text.assemble(
        (printable(word.name), "bold"), f"  {len(word.labels):,} of {len(word.rows):,} labelled"
    )
    if word.accuracy:
        line.append(f"  accuracy {word.accuracy}")
    if len(session.words) > 1:
        line.append(f"  word {session.words.index(word) + 1} of {len(session.words)}", "dim")
    if (encoding := session.encoding).done < encoding.total:
        line.append(f"  {encoding.done / encoding.total:.0%} encoded", "dim")
    line.no_wrap = True
    return line


def passage(session: Session, width: int, height: int, console: Console) -> list[Text]:
    """Always as many lines, so that the senses stay where the eye expects them."""
    if (instance := session.current) is None:
        return [Text("No rows are left. Press q to leave."), *[Text()] * height]
    reach = (width - 10) * height // 2
    while True:
        before, target, after = map(printable, excerpt(instance, reach))
        text = Text.assemble(before.lstrip(), (f"[[{target}]]", "bold yellow"), after)
        lines = text.wrap(console, width)
        if len(lines) <= height or reach < 10:
            break
        reach = reach * 4 // 5
    blanks = [Text()] * (height - len(lines))
    place = shorten(printable(origin(instance))[::-1], width)[::-1]
    return [*lines, *blanks, Text(place, "dim")]


def typical_uses(session: Session, cluster: Cluster, width: int, height: int) -> list[Text]:
    uses = session.instances_of(session.word)
    lines = [Text(quote(uses[row], width)) for row in cluster.typical]
    for line in lines:
        line.highlight_regex(r"\[\[.*?\]\]", "bold yellow")
    title = shorten(printable(f"A sense for these rows of {cluster.describe()}"), width)
    return [Text(title, "bold"), *lines, *[Text()] * (height - len(lines))]


def senses(session: Session, width: int, height: int) -> RenderableType:
    """A line for each sense, with its definition; in columns if they are too many for that."""
    word = session.word
    if not word.senses:
        return Text("No senses yet. Press n to name the one that you see here.")
    counts = word.counts()
    columns = -(-len(word.senses) // height)
    name_width = min(max(map(cell_len, map(printable, word.senses))), max(4, width // columns - 10))
    entries = []
    for key, (sense, definition) in zip(SENSE_KEYS, word.senses.items(), strict=False):
        entry = keys([(key, set_cell_size(shorten(printable(sense), name_width), name_width))])
        entry.append(f" ({counts[sense]})".ljust(6), "dim")
        if columns == 1 and definition:
            entry.append(" " + shorten(printable(definition), width - entry.cell_len - 2))
        entries.append(entry)
    return Group(*entries) if columns == 1 else Columns(entries, (0, 2), column_first=True)


def keys(meanings: Iterable[tuple[str, str]]) -> Text:
    return Text("  ").join(Text.assemble((key, "bold cyan"), " ", name) for key, name in meanings)
