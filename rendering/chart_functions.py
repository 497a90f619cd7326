"""Whether a chart may generate values at all, so that one which can't is rendered only once."""

import io
import re
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rendering.generated.memory import RANDOM_FUNCTIONS

_ACTION = re.compile(r"\{\{(?!-? */\*).*?\}\}", re.DOTALL)
_RANDOM = re.compile(rf"(?<![\w.$])({RANDOM_FUNCTIONS})\b")
_CLOCK = re.compile(r"(?<![\w.$])(now|ago)\b")


class Generators(NamedTuple):
    has_random: bool
    has_clock: bool


def generators_in_text(text: str) -> Generators:
    actions = "\n".join(_ACTION.findall(text))
    return Generators(bool(_RANDOM.search(actions)), bool(_CLOCK.search(actions)))


def generators_in_archive(archive: str) -> Generators:
    """Looks at every file, since `tpl` can run any of them."""
    found = list(map(generators_in_text, _texts(Path(archive).read_bytes())))
    return Generators(any(f.has_random for f in found), any(f.has_clock for f in found))


def _texts(archive: bytes) -> Iterator[str]:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in tar:
            if (file := tar.extractfile(member)) is None or member.name.endswith(".md"):
                continue
            is_subchart = "/charts/" in member.name and member.name.endswith(".tgz")
            yield from (
                _texts(file.read()) if is_subchart else [file.read().decode(errors="replace")]
            )
