import errno
import os

import pytest

from fastwsd._utils.files import atomic_write


def write_until_the_disk_is_full(path):
    with atomic_write(path) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(OSError, match="No space") as failure:
        write_until_the_disk_is_full(path)
    assert failure.value.filename == str(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"old", [path])


@pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")
def test_links_and_permissions_are_kept(tmp_path):
    path, link = tmp_path / "private", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with atomic_write(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), path.read_bytes(), path.stat().st_mode & 0o777) == (
        True,
        b"new",
        0o600,
    )
