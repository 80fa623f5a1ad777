"""``fastwsd cache``"""

from typing import Annotated

import typer


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete everything it holds.")] = False,
) -> None:
    """Show or clear the cache of vectors and prepared models.

    FASTWSD_CACHE names its folder, and FASTWSD_CACHE_GB its size (0 turns it off).
    """
    from fastwsd._utils import cache as store

    if clear:
        store.clear()
    print(f"folder   {store.cache_folder()}")
    for name, size in {**store.usage(), "limit": store.size_limit()}.items():
        print(f"{name:8} {size / 1e6:,.0f} MB")
