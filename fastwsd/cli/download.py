"""``fastwsd download``"""

from typing import Annotated

import typer


def download(
    name: Annotated[
        str,
        typer.Argument(
            help="A corpus (wordnet, semcor, line-hard-serve), a tagger with its encoder (base, "
            "fast or a file), or another encoder (multilingual, or a Hugging Face name)."
        ),
    ],
    base_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="A mirror of NLTK's corpora. Also FASTWSD_DATA_URL."),
    ] = None,
    revision: Annotated[
        str | None, typer.Option(metavar="COMMIT", help="The encoder's commit, branch or tag.")
    ] = None,
) -> None:
    """Fetch a corpus, or fetch and prepare an encoder for use offline."""
    from pathlib import Path

    from fastwsd.corpora import downloads
    from fastwsd.data.installed import PACKAGES
    from fastwsd.encoders import TransformerEncoder
    from fastwsd.encoders.presets import PRESETS
    from fastwsd.encoders.transformer.adapters import BUNDLED
    from fastwsd.errors import InputError
    from fastwsd.tagger import Tagger

    if name in PACKAGES:
        print(downloads.download(name, base_url))
        return
    if base_url:
        raise InputError(f"--base-url is for {', '.join(PACKAGES)}. Leave it out.")
    ready = (
        Tagger.load(name)
        if name in BUNDLED or Path(name).is_file()
        else TransformerEncoder(
            PRESETS.get(name, {"model": name})["model"], revision=revision
        ).runtime()
    )
    print(f"{name} is ready to run offline, in {ready.precision} on {ready.device}.")
