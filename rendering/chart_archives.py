"""Reads the files of a chart's archive, with those of the subcharts that are packed in it."""

import io
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path


def texts_in(archive: str, is_wanted: Callable[[str], object]) -> Iterator[str]:
    """`is_wanted` gets each file's path, which begins with the name of its chart or subchart."""
    return _texts(Path(archive).read_bytes(), is_wanted)


def program_texts_in(archive: str) -> Iterator[str]:
    """Yields every file that a render may run, which through `tpl` is nearly any."""
    return texts_in(archive, lambda name: not name.endswith(".md"))


def _texts(archive: bytes, is_wanted: Callable[[str], object]) -> Iterator[str]:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in tar:
            is_subchart = member.name.endswith(".tgz") and Path(member.name).parent.name == "charts"
            if (is_subchart or is_wanted(member.name)) and (file := tar.extractfile(member)):
                data = file.read()
                yield from (
                    _texts(data, is_wanted) if is_subchart else [data.decode(errors="replace")]
                )
