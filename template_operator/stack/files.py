"""Locks and private files in a state folder."""

import fcntl
import os
from pathlib import Path
from typing import TextIO

from template_operator.errors import CommandError


def lock(path: Path, holder: str) -> TextIO:
    """Holds `path` until the result is closed or the process ends."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        file = path.open("a+")
    except OSError as error:
        raise CommandError(f"can't keep state in {path.parent}: {error}") from error
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        with file:
            file.seek(0)
            pid = file.read().strip()
        raise CommandError(
            f"{path.parent} is in use by {holder} (process {pid}). "
            "Stop that one, or choose another --state-dir."
        ) from None
    file.truncate(0)
    print(os.getpid(), file=file, flush=True)
    return file


def write_private(path: Path, text: str) -> None:
    """For the owner only, and never seen half written."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    partial = path.with_name(f".{path.name}.partial")
    partial.touch(mode=0o600)
    partial.write_text(text)
    partial.replace(path)
