"""``fastwsd train``"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fastwsd.cli import train_papers
from fastwsd.cli.learning import Device
from fastwsd.cli.options import Force
from fastwsd.errors import InputError

train = typer.Typer(help="Train a model of your own.", no_args_is_help=True)


@train.command()
def tagger(
    corpora: Annotated[
        list[str],
        typer.Argument(
            metavar="CORPUS...",
            help="semcor, or files and folders of SemCor, the unified XML, OMSTI or the tagged "
            "glosses. Keys lie beside their files.",
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help="The model file.")],
    recipe: Annotated[
        Literal["base", "fast"], typer.Option(help="The bundled model whose settings to use.")
    ] = "base",
    encoder: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Another Hugging Face encoder.")
    ] = None,
    gloss_encoder: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Another sentence encoder for glosses.")
    ] = None,
    wordnet: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Default: the installed WordNet.")
    ] = None,
    reader_for: Annotated[
        str | None,
        typer.Option(
            metavar="TAGGER",
            help="Keep this tagger's senses, and only learn anew which words and expressions "
            "have one, and in which part of speech. Needs no GPU.",
        ),
    ] = None,
    teacher: Annotated[
        str | None,
        typer.Option(
            metavar="TAGGER", help="Learn to answer as this tagger does, and not from the labels."
        ),
    ] = None,
    text: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="More text for --teacher to answer. May be repeated."),
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="Default: the recipe's.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: Device = None,
    force: Force = False,
) -> None:
    """Train a WordNet tagger on sense-tagged text."""
    from dataclasses import replace

    from fastwsd.data.documents import read_documents
    from fastwsd.tagger.recipe import RECIPES
    from fastwsd.tagger.training.train import train_reranker, train_tagger

    settings = replace(RECIPES[recipe], seed=seed, epochs=epochs or RECIPES[recipe].epochs)
    if encoder:
        settings = replace(settings, encoder=encoder, revision=None, layers=(-1,))
    if gloss_encoder:
        settings = replace(settings, gloss_encoder=gloss_encoder)
    if (text and not teacher) or (teacher and reader_for):
        raise InputError("--text needs --teacher, and neither goes with --reader-for.")
    texts = ("".join(one.blocks) for path in text or () for one in read_documents(path))
    if reader_for:
        train_reranker(
            corpora, output, settings, tagger=reader_for, device=device or "auto", force=force
        )
    else:
        train_tagger(
            corpora,
            output,
            settings,
            teacher=teacher,
            texts=texts,
            wordnet=wordnet,
            device=device or "auto",
            force=force,
        )


for command in train_papers.vectors, train_papers.lstm, train_papers.networks:
    train.command()(command)
