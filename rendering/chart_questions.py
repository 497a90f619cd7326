"""Tells whether a chart may ask the cluster anything, since talking to a server slows Helm down."""

import re
from functools import lru_cache

from rendering.chart_archives import texts_in

# Only `tpl` can run a text from elsewhere, such as the values.
_QUESTION = re.compile(r"\b(lookup|Capabilities|tpl)\b")


@lru_cache(maxsize=256)
def may_ask_the_cluster(archive: str) -> bool:
    return any(map(_QUESTION.search, texts_in(archive, lambda name: "/templates/" in name)))
