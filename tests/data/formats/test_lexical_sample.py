import pytest

from fastwsd import Instance, read
from fastwsd.errors import InputError

PROLOG = '<?xml version="1.0" encoding="{}" ?>\n<!DOCTYPE corpus SYSTEM\n "sample.dtd">\n'


def sample(context, *senses, item="bank.n"):
    answers = "".join(f'<answer instance="bank.1" senseid="{sense}"/>' for sense in senses)
    return (
        f'<lexelt item="{item}">\n<instance id="bank.1">{answers}\n'
        f"<context>\n{context}\n</context>\n</instance>\n</lexelt>\n"
    )


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sample.xml"


@pytest.mark.parametrize(
    ("context", "marked"),
    [
        ("the <head>bank</head>opens", "the [[bank]] opens"),
        ("the <head>bank</head>'s  door", "the [[bank]]'s door"),
        ("the<head> bank </head>opens", "the [[bank]] opens"),
        ("我去<head>银行</head>取钱", "我去[[银行]]取钱"),
        ("<head>bank</head> to <head>bank</head>again", "[[bank]] to bank again"),
        ('<head sats="s">bank</head> <sat id="s">on</sat> it', "[[bank]] on it"),
        ('<wf pos=\'"\'>"</wf> <s n="1"/> <head> <wf pos="NN">bank</wf></head>', '" [[bank]]'),
        ("[p] a [hi]big[/hi] <head>bank</head>[/p] [with] it", "a big [[bank]] [with] it"),
        ("&bquo;<head>bank</head>&equo;&mdash;&agr;&OHgr;&#233;", "“[[bank]]”—αΩé"),
        ("AT&T & 1 < 2 &frac12 &amp;lt; <head>bank</head>", "AT&T & 1 < 2 ½ &lt; [[bank]]"),
        ("a\x14b <!-- no --><![CDATA[R&D <i>]]> <head>bank</head>", "a b R&D <i> [[bank]]"),
    ],
)
def test_contexts(path, context, marked):
    path.write_text(sample(context), "utf-8")
    assert [instance.marked for instance in read(path)] == [marked]


@pytest.mark.parametrize(
    ("answers", "senses"),
    [
        (["a", "b"], ("a", "b")),
        (["P", "a"], ("a",)),
        (["P"], ("P",)),
        (["U", "a"], ("U", "a")),
        ([" "], ()),
        (["a or b c"], ("a", "b_c")),
    ],
)
def test_answers(path, answers, senses):
    path.write_text(sample("<head>bank</head>", *answers))
    assert read(path) == [Instance("bank.n", "bank", 0, 4, "bank.1", senses, "n")]


@pytest.mark.parametrize(
    ("declared", "encoding", "word"),
    [
        ("iso-8859-1", "cp1252", "café—bar"),
        ("iso-8859-1", "utf-8", "café"),
        ("iso-8859-2", "iso-8859-2", "příliš"),
        ("EUC-JP", "euc_jp", "銀行"),
        ("UTF-16", "utf-16", "café"),
    ],
)
def test_encodings(path, declared, encoding, word):
    markup = PROLOG.format(declared) + f"<corpus>{sample(f'<head>{word}</head>')}</corpus>"
    path.write_text(markup, encoding)
    [instance] = read(path)
    assert (instance.target, instance.line) == (word, 5)


def test_tokens_keep_their_tags(path):
    tokens = '<wf pos="DT">a</wf>  <head> <wf pos="NN">bank</wf></head> <wf pos="DT">a</wf>'
    path.write_text(sample(tokens))
    assert read(path)[0].tags == ((0, "DT"), (2, "NN"), (7, "DT"))


def test_outside_entities_are_never_loaded(path, tmp_path):
    (tmp_path / "other.txt").write_text("outside")
    (tmp_path / "sample.dtd").write_text('<!ENTITY defined "outside">')
    path.write_text(
        f'<!DOCTYPE corpus SYSTEM "sample.dtd" [<!ENTITY other SYSTEM "{tmp_path}/other.txt">\n'
        '<!ENTITY own "&#233;"><!ENTITY nested "&own;&own;">]>'
        + sample("&defined; &own; <head>bank</head>")
    )
    assert read(path)[0].text == "&defined; é bank"
    for entity in "&other;", "&nested;":
        path.write_text(path.read_text().replace("<head>", f"{entity}<head>"))
        with pytest.raises(InputError, match="never expanded or fetched"):
            read(path)
        path.write_text(path.read_text().replace(entity, ""))


def test_a_file_cut_anywhere_is_an_error(path):
    markup = PROLOG.format("utf-8") + f"<corpus>{sample('a <head>bank</head>', 'a') * 2}</corpus>"
    for length in range(len(markup)):
        path.write_text(markup[:length])
        with pytest.raises(InputError, match=r"sample\.xml"):
            read(path)


def test_an_instance_without_a_head_is_named(path):
    path.write_text(sample("a bank"))
    with pytest.raises(InputError, match="line 2: the instance has no <head>"):
        read(path)


def test_a_key_gives_labels_only_when_it_is_named(path, tmp_path):
    path.write_text(sample("<head>bank</head>") + sample("<head>banks</head>", item="bank.v"))
    key = tmp_path / "sample.key"
    key.write_text("bank.v bank.1 P rely\n")
    assert [instance.senses for instance in read(path)] == [(), ()]
    assert [instance.senses for instance in read(path, key)] == [(), ("rely",)]
    key.write_text("bass bass.1 fish\n")
    with pytest.raises(InputError, match="labels none"):
        read(path, key)


@pytest.mark.parametrize(
    ("file", "key", "words", "count"),
    [
        ("senseval2/train/*.xml", "senseval2/train/*.key", 73, 8611),
        ("senseval2/test/*.xml", "senseval2/test/key", 73, 4328),
        ("senseval3/*/EnglishLS.train", "senseval3/*/*.train.key", 57, 7860),
        ("senseval3/*/EnglishLS.test", "senseval3/*/*.test.key", 57, 3944),
        ("semeval2007/test/*/*.test.xml", "semeval2007/key/*.key", 100, 4851),
        ("other-languages/basque/train/*.xml", None, 40, 3444),
        ("other-languages/basque/test/*.xml", "other-languages/basque/test/key", 40, 1742),
        ("line-hard-serve/line.pos", None, 1, 4146),
        ("line-hard-serve/hard.pos", None, 1, 4333),
        ("line-hard-serve/serve.pos", None, 1, 4378),
        ("line-hard-serve/interest.pos", None, 1, 2368),
    ],
)
def test_real_corpora(data, file, key, words, count):
    instances = read(*data.glob(file))
    assert (len({instance.word for instance in instances}), len(instances)) == (words, count)
    assert {bool(instance.senses) for instance in instances} == {"test" not in file}
    if key:  # A key that disagreed with the answers in the markup would raise.
        assert all(instance.senses for instance in read(instances, *data.glob(key)))
