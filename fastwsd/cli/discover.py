"""``fastwsd discover``"""

import logging
import sys
from typing import Annotated

import typer

from fastwsd.cli import learning, options
from fastwsd.cli.options import Files, SensesTable, TableOption

logger = logging.getLogger(__name__)


def discover(
    files: Files,
    output: TableOption = None,
    k: Annotated[
        int | None,
        typer.Option("-k", metavar="K", help="Clusters for each word. By default it is found."),
    ] = None,
    model: learning.ModelOption = None,
    senses: SensesTable = None,
    no_drop: learning.NoDrop = False,
    language: options.Language = None,
    precision: learning.Precision = None,
    device: learning.Device = None,
    no_cache: learning.NoCache = False,
    encoding: options.Encoding = None,
    column: options.Column = None,
    force: options.Force = False,
) -> None:
    """Group each word's uses, with no labels and no count.

    With labels or a glossary, it also tells which clusters no known sense explains.
    """
    from fastwsd.data.clusters import with_cluster
    from fastwsd.data.options import ReadOptions
    from fastwsd.data.output import TABLE_SUFFIXES, Output, check_format
    from fastwsd.data.terminal import printable
    from fastwsd.labelling.discovering import discover
    from fastwsd.labelling.fitting import read_for

    if output:
        check_format(output, TABLE_SUFFIXES)
    running = {"precision": precision, "device": device, "no_cache": no_cache}
    wsd = learning.make_disambiguator(model, no_drop=no_drop, language=language, **running)
    reading = options.reading(encoding, column)
    wsd, instances = read_for(wsd, files, senses, **reading)
    planned = (with_cluster(instance, "") for instance in instances)
    stated = ReadOptions(**reading, language=language)
    destination = Output(output, planned, "instances", inputs=files, options=stated, force=force)
    found = discover(instances, wsd, k=k)
    if output or not sys.stdout.isatty():
        destination.write(found.instances)
        logger.info(found)
    else:
        print(found)
    if output:
        logger.info(f"To name the clusters: `fastwsd label {output}`, also with --browser.")
    if new := [one.name for one in found.clusters if one.sense == ""]:
        logger.info(f"Clusters that no known sense explains: {printable(', '.join(new))}.")
