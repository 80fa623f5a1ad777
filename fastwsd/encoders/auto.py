"""``--model auto``: the encoder that the rows were given senses with, or one for their language."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fastwsd.data.instance import Instance, is_output
from fastwsd.data.sheets import ENCODER_COLUMN, cell
from fastwsd.data.words.languages import ENGLISH, joined, language_code, shares_of_languages
from fastwsd.encoders.base import Encoder, checked_instances
from fastwsd.encoders.presets import PRESETS
from fastwsd.encoders.registry import RUNNING_OPTIONS, named_encoder
from fastwsd.encoders.saved import saved_encoder
from fastwsd.errors import InputError, ModelError, some
from fastwsd.graph.vectors import Vectors

logger = logging.getLogger(__name__)

FOREIGN_SHARE = 0.1  # of the rows; less is quotations, names and errors of identification
# What follows a model's name in an output, and the option that it stands for.
FLAGS = {" --no-drop": {"drop": False}, " --pos": {"pos": True}}


class AutoEncoder(Encoder):
    """Stands for the encoder that `fitted_to` chooses; until it has seen rows, the English one."""

    needs_fit = True

    def __init__(self, language: str | None = None, **options: Any) -> None:
        self.language, self.options = language and language_code(language), options
        self._chosen = named_encoder("base", **options)

    @property
    def settings(self) -> dict[str, Any]:
        return self._chosen.settings

    def fitted_to(self, instances: Sequence[Instance]) -> Encoder:
        encoder = self._recorded(instances) or self._for_the_language(instances)
        return encoder.fitted_to(instances) if encoder.needs_fit else encoder

    def encode(self, instances: Iterable[Instance]) -> Vectors:
        instances = checked_instances(instances)
        if self.needs_fit:
            self._chosen, self.needs_fit = self.fitted_to(instances), False
        vectors = self._chosen.encode(instances)
        self.precision_used = self._chosen.precision_used
        return vectors

    def _recorded(self, instances: Sequence[Instance]) -> Encoder | None:
        outputs = (one for one in instances if ENCODER_COLUMN in one.row and is_output(one.row))
        files = {name: one.file for one in outputs if (name := cell(one.row, ENCODER_COLUMN))}
        if not files or self.language or self.options.keys() - RUNNING_OPTIONS - {"pos", "drop"}:
            return None
        if len(files) > 1:
            raise InputError(
                f"These rows got their senses from different encoders: {some(sorted(files))}. "
                "Choose one with --model."
            )
        [(name, file)] = files.items()
        if name != "base":
            logger.info(f"Using the encoder {name}, which {file} was made with.")
        options = self.options
        for flag, option in reversed(FLAGS.items()):
            if name.endswith(flag):
                name, options = name.removesuffix(flag), options | option
        try:
            return saved_encoder(file, {"model": name}, **options)
        except ModelError as error:
            raise ModelError(f"{error}\nOr choose another encoder with --model.") from None

    def _for_the_language(self, instances: Sequence[Instance]) -> Encoder:
        foreign = foreign_languages(instances) if self.language is None else [self.language]
        if foreign in ([], [ENGLISH]):
            return named_encoder("base", **self.options)
        logger.warning(
            f"The text is not all English ({some(foreign)}), so the encoder is "
            f"{PRESETS['multilingual']['model']}. --model chooses another."
        )
        return named_encoder("multilingual", **self.options)


def foreign_languages(instances: Sequence[Instance]) -> list[str]:
    """Those beside English, commonest first; none if they make up little of the rows."""
    texts = defaultdict(list)
    for instance in instances:
        texts[instance.word].append(
            instance.text[max(0, instance.start - 200) : instance.end + 200]
        )
    rows: defaultdict[str, float] = defaultdict(float)
    for own in texts.values():
        for language, share in shares_of_languages(joined(own)).items():
            if language != ENGLISH:
                rows[language] += share * len(own)
    if sum(rows.values()) <= FOREIGN_SHARE * len(instances):
        return []
    least = max(rows.values()) * FOREIGN_SHARE
    return [language for language, count in Counter(rows).most_common() if count >= least]


def name_of(settings: Mapping[str, Any]) -> str:
    """What an output says of the encoder with these settings."""
    name = str(settings.get("model", ""))
    if adapter := settings.get("adapter"):
        name = adapter.partition("@")[0] + ("" if settings.get("keep") else " --no-drop")
    return f"{name} --pos" if settings.get("pos") else name
