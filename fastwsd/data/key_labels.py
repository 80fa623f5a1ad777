"""Gives instances the labels that a key file holds for them."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

from fastwsd._utils.files import StrPath
from fastwsd.data.formats.key import finder, read_key_file
from fastwsd.data.instance import Instance, drop_proper_name_tag
from fastwsd.data.merging import check_agreement, describe, label
from fastwsd.data.sense_keys import SENSE_KEY
from fastwsd.data.sentences import Sentence
from fastwsd.errors import InputError

logger = logging.getLogger(__name__)


def labelled_by_key(
    instances: list[Instance], key: StrPath, encoding: str | None
) -> list[Instance]:
    """The instances, with the labels that the key gives them."""
    find = finder((instance.word, instance.id) for instance in instances)
    labelled, conflicts, count = list(instances), [], 0
    all_words = {one.id: one.word for one in instances if one.all_words}
    for line, fields in read_key_file(key, encoding):
        if all_words and SENSE_KEY.fullmatch(fields[min(1, len(fields) - 1)]):  # It names no item.
            fields = [all_words.get(fields[0], ""), *fields]
        if len(fields) < 3:
            raise InputError(f"{key}, line {line}: expected an item, an id and a sense.")
        if (position := find(*fields[:2])) is not None:
            old, count = labelled[position], count + 1
            new = replace(old, senses=drop_proper_name_tag(fields[2:]))
            if not old.senses:
                labelled[position] = new
            elif label(old) != label(new):
                conflicts.append(f"{describe(old)}, but {key}, line {line} has {new.given_sense!r}")
    if not count:
        raise InputError(f"{key} labels none of the instances. Name the files that it belongs to.")
    check_agreement(conflicts)
    logger.info(f"Read {key}. Labels: {count:,}.")
    return labelled


def sentences_labelled_by_key(
    sentences: Iterable[Sentence], key: StrPath, corpus: object
) -> Iterator[Sentence]:
    """The key is read only as far as need be, so one in the corpus's order takes no memory."""
    lines, is_used = read_key_file(key), False
    ahead: dict[str, tuple[str, ...]] = {}
    for sentence in sentences:
        for index, token in enumerate(sentence.tokens):
            if not token.id or token.senses:
                continue
            while token.id not in ahead and (line := next(lines, None)):
                name, *senses = line.fields
                if not senses or not all(map(SENSE_KEY.fullmatch, senses)):
                    raise InputError(
                        f"{key}, line {line.number}: expected an id and WordNet sense keys."
                    )
                ahead[name] = tuple(senses)
            if token.id in ahead:
                sentence.tokens[index], is_used = token._replace(senses=ahead.pop(token.id)), True
        yield sentence
    if not is_used:
        raise InputError(f"{key} labels none of the instances of {corpus}. Name its own key.")
