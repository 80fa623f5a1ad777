"""``fastwsd info``"""

import platform


def info() -> None:
    """Show the version, CPU path, data folder and cache in use."""
    from importlib.metadata import version

    from fastwsd import __version__, _ext
    from fastwsd._utils.cache import cache_folder, size_limit
    from fastwsd.data.installed import data_folder
    from fastwsd.graph.threads import thread_count

    data = data_folder()
    facts = {
        "fastwsd": __version__,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "libraries": ", ".join(f"{n} {version(n)}" for n in ("numpy", "torch", "transformers")),
        "CPU path": _ext.PATH,
        "threads": thread_count(None),
        "data": f"{data}" if data.is_dir() else f"{data} (no such folder)",
        "cache": f"{cache_folder()} (at most {size_limit() / 1e9:g} GB)",
    }
    print(*(f"{name:<10} {fact}" for name, fact in facts.items()), sep="\n", flush=True)
