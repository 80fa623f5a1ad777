"""``fastwsd info``"""


def info() -> None:
    """Show the version, the CPU path, and the data and cache folders in use."""
    from fastwsd import __version__

    print(f"fastwsd {__version__}")
