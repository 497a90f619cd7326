"""Tells whether a chart may ask the cluster anything, since talking to a server slows Helm down."""

import re

from rendering.chart_archives import texts_in

# Only `tpl` can run a text from elsewhere, such as the values.
_QUESTION = re.compile(r"\b(lookup|Capabilities|Subcharts|tpl)\b")
# The whole context, `.` or `$`, has the capabilities in it. A named template that is given the
# context is searched like any other text, so that use alone is no question.
_HANDED_ON = re.compile(r'\b(include|template)\s++"[^"\n]*+"\s++[.$](?![\w.])')
_WHOLE_CONTEXT = re.compile(r"(?<![\w)])[.$](?![\w.])")


def may_ask_the_cluster(archive: str) -> bool:
    return any(map(_may_ask, texts_in(archive, lambda name: "/templates/" in name)))


def _may_ask(text: str) -> bool:
    return bool(_QUESTION.search(text) or _WHOLE_CONTEXT.search(_HANDED_ON.sub("", text)))
