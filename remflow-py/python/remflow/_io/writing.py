"""Writes files without harm to what was there."""

import errno
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from remflow.errors import InputError


def write_whole(path: Path, text: str) -> None:
    """The file appears whole or not at all. One that exists keeps its permissions and its links."""
    # Unlike `Path.expanduser`, this does not raise for an unknown user.
    path = Path(os.path.expanduser(path))
    try:
        if path.exists() and not path.is_file():
            # A pipe or a device cannot be replaced.
            path.write_text(text, encoding="utf-8")
        else:
            _replace(Path(os.path.realpath(path)), text)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be written: {getattr(error, 'strerror', error)}") from None


def _replace(target: Path, text: str) -> None:
    # Only its owner can look into this folder.
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, "draft")
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            _copy_permissions(target, draft)
        draft.replace(target)


def _copy_permissions(target: Path, draft: Path) -> None:
    old = target.stat()
    if not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    for owners in [(-1, old.st_gid), (old.st_uid, -1)] if hasattr(os, "chown") else []:
        # Not everyone may give a file away.
        with suppress(OSError):
            os.chown(draft, *owners)
    # That takes access control lists along, but also the times.
    shutil.copystat(target, draft)
    os.utime(draft)
