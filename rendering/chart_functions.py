"""Whether a chart may generate values at all, so that one which can't is rendered only once."""

import re
from typing import NamedTuple

from rendering.chart_archives import program_texts_in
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
    found = list(map(generators_in_text, program_texts_in(archive)))
    return Generators(any(f.has_random for f in found), any(f.has_clock for f in found))
