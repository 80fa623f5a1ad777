"""``--model auto``"""

import json
import pickle

import pytest

import fastwsd
from fastwsd.encoders import make_encoder
from fastwsd.encoders.presets import PRESETS
from fastwsd.errors import InputError, ModelError

TEXTS = {
    "de": ("Schloss", "Der König wohnte im Schloss.", "Der Schlüssel steckt noch im Schloss."),
    "zh": ("苹果", "我每天早上吃一个苹果。", "苹果发布了新款手机。"),
    "th": ("ตา", "เขาเจ็บตามาก", "คุณตาอายุแปดสิบปี"),
    "en": ("bank", "Müller's café is by the bank.", "The bank raised its rates."),
}


def rows_in(*languages):
    return fastwsd.read(
        {"word": TEXTS[language][0], "text": text, "sense": str(number)}
        for language in languages
        for number, text in enumerate(TEXTS[language][1:])
    )


@pytest.mark.parametrize(
    ("languages", "stated", "model"),
    [
        *[([language], None, "multilingual") for language in ("de", "zh", "th")],
        (["en"], None, "base"),
        (["en", "en", "de"], None, "multilingual"),
        (["en"], "fi", "multilingual"),
        (["de"], "en", "base"),
    ],
)
def test_the_choice_follows_the_language_and_is_said(languages, stated, model, caplog):
    encoder = make_encoder("auto", language=stated).fitted_to(rows_in(*languages))
    assert encoder.model == PRESETS[model]["model"]
    assert ("not all English" in caplog.text) == (model == "multilingual")


def test_each_fit_chooses_again_and_a_pickle_keeps_the_choice():
    wsd = fastwsd.Disambiguator().fit(rows_in("de"))
    text = "Der Dieb fand den Schlüssel für beide Schlösser."
    [use] = wsd(text)
    assert (use.text, pickle.loads(pickle.dumps(wsd))(text)) == ("Schlösser", [use])
    assert wsd.encoder_.settings["model"] == PRESETS["multilingual"]["model"]
    assert wsd.fit(rows_in("en")).encoder_.settings["model"] == PRESETS["base"]["model"]


@pytest.mark.parametrize("language", ["zh", "th"])
def test_a_named_encoder_that_cannot_read_the_text_is_refused(language, small_model):
    for use in (
        fastwsd.Disambiguator(small_model).fit,
        lambda rows: fastwsd.encode(rows, small_model),
    ):
        with pytest.raises(ModelError, match=r"unknown pieces.*--model multilingual"):
            use(rows_in(language))


def test_later_commands_use_the_encoder_of_an_output(cli, example, tmp_path, monkeypatch):
    output, page = tmp_path / "out.csv", tmp_path / "out.html"
    assert cli("propagate", example, "-o", output, "--model", "cues").code == 0
    monkeypatch.setattr(
        "fastwsd.encoders.TransformerEncoder.encode", lambda *_: pytest.fail("BERT")
    )
    assert "Using the encoder cues" in cli("report", output, "-o", page).err
    assert "run propagate again" not in page.read_text("utf-8")
    assert cli("suggest", output).code == 0
    assert json.loads(cli("propagate", output).out.splitlines()[0])["sense_encoder"] == "cues"


def test_a_table_fetches_no_model_of_its_own_choice(example):
    rows = fastwsd.Disambiguator("cues").fit(example).results_.to_rows()
    with pytest.raises(ModelError, match="fastwsd download a/b"):
        fastwsd.Disambiguator().fit([row | {"sense_encoder": "a/b"} for row in rows])
    with pytest.raises(InputError, match="different encoders"):
        fastwsd.Disambiguator().fit([rows[0] | {"sense_encoder": "a/b"}, *rows[1:]])


def test_given_cues_are_kept(example):
    cues = fastwsd.Disambiguator("cues", cues={"bank": ["loan", "mud"]}).fit(example).encoder_.cues
    assert (cues["bank"], len(cues["bass"]) > 2) == (["loan", "mud"], True)


@pytest.mark.parametrize("name", ["fast", "fast --no-drop"])
def test_an_output_and_a_saved_model_keep_a_tuned_encoder(name, cli, example, tmp_path):
    output, saved = tmp_path / "out.csv", tmp_path / "my.wsd"
    assert (
        cli("propagate", example, "-o", output, "--save", saved, "--model", *name.split()).code == 0
    )
    assert {one.row["sense_encoder"] for one in fastwsd.read(output)} == {name}
    settings = make_encoder("fast", drop=name == "fast").settings
    assert fastwsd.Disambiguator().fit(output).encoder_.settings == settings
    assert fastwsd.Disambiguator.load(saved).encoder_.settings == settings
    assert ("keep" in settings) == (name == "fast")


def test_a_tuned_encoder_is_its_taggers_and_refuses_another_edition():
    encoder = make_encoder("fast")
    assert encoder.runtime().network is fastwsd.Tagger.load("fast")._decoder.runtime.network
    with pytest.raises(ModelError, match="lacks the adapter"):
        make_encoder(**encoder.settings | {"adapter": "fast@0123"})


def test_a_tuned_encoder_gives_lower_layers_too():
    rows, options = rows_in("en"), {"precision": "float32", "drop": False, "topic": 0}
    low, top, both = (fastwsd.encode(rows, "fast", layers=n, **options) for n in ([2], [6], [2, 6]))
    assert both == pytest.approx((low + top) / 2, abs=1e-5)
