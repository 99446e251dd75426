"""Who may read what is made in a store: its folder's owner, and its group if that was meant."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def follow_folder(descriptor: int, folder: Path) -> None:
    """Sets the owner and the mode of a new file or folder from those of the one that holds it."""
    outer = folder.stat()
    mode = stat.S_IRWXU
    # Some file systems have no owners or modes, and only a member may give a file to a group.
    with suppress(OSError):
        if os.geteuid() == 0:  # or the service's account could not read what root has written
            os.fchown(descriptor, outer.st_uid, outer.st_gid)
    with suppress(OSError):
        if _is_shared(outer.st_mode):
            os.fchown(descriptor, -1, outer.st_gid)
            mode |= outer.st_mode & (stat.S_IRWXG | stat.S_ISGID)
    with suppress(OSError):
        is_folder = stat.S_ISDIR(os.fstat(descriptor).st_mode)
        os.fchmod(descriptor, mode if is_folder else mode & 0o660)


def _is_shared(mode: int) -> bool:
    """The usual umask lets everyone read, so a group's rights count only if they go beyond that."""
    return bool(mode & stat.S_ISGID or (mode >> 3) & ~mode & stat.S_IRWXO)
