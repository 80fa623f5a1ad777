"""``fastwsd experiment``"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from fastwsd.cli.learning import connect
from fastwsd.cli.options import Force, Scheduler

logger = logging.getLogger(__name__)


def experiment(
    config: Annotated[Path, typer.Argument(metavar="CONFIG.toml", help="See docs/experiments.md.")],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FOLDER", help="Gets a folder named after CONFIG."),
    ] = Path("results"),
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A line of TOML that replaces CONFIG's."),
    ] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Threads. Default: every core.")] = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Run a grid of methods and settings on corpora. A second run resumes."""
    from fastwsd.evaluation import run_experiment

    with connect(scheduler) as cluster:
        folder = run_experiment(
            config, output, overrides=overrides or (), n_jobs=jobs, cluster=cluster, force=force
        )
    if (tables := folder / "tables.md").exists():
        print(tables.read_text(encoding="utf-8"), end="", flush=True)
    logger.info("The results are in %s", folder)
