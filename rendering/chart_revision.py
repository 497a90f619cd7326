"""Tells a chart its `.Release.Revision`, which `helm template` always gives as 1.

A copy of the chart gets one more template, which sets the number. All templates and subcharts share
one `.Release`, and Helm runs the template with the deepest path first.
"""

import io
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from rendering.chart_archives import program_texts_in

_DEEPEST = "templates/" + "r/" * 40 + "revision.yaml"


@contextmanager
def chart_at_revision(archive: str, revision: int, values: str) -> Iterator[str]:
    """Gives the archive to render. Most charts never ask for the number, and need no copy."""
    if revision == 1 or not ("Revision" in values or _may_ask(archive)):
        yield archive
        return
    text = f'{{{{ $_ := set .Release "Revision" {revision} }}}}'.encode()
    with tempfile.NamedTemporaryFile(suffix=".tgz") as file:
        with (
            tarfile.open(archive) as source,
            tarfile.open(fileobj=file, mode="w:gz", compresslevel=0) as copy,
        ):
            for member in (each for each in source if each.isfile()):
                copy.addfile(member, source.extractfile(member))
            added = tarfile.TarInfo(f"chart/{_DEEPEST}")  # Helm ignores the first folder's name.
            added.size = len(text)
            copy.addfile(added, io.BytesIO(text))
        file.flush()
        yield file.name


@lru_cache(maxsize=256)
def _may_ask(archive: str) -> bool:
    return any(".Release" in text and "Revision" in text for text in program_texts_in(archive))
