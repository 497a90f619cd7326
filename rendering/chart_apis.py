"""Finds the API groups that a chart may ask `.Capabilities` about, and tells when those change.

Helm does not show what a render has asked, so this goes by the chart's text.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from rendering.chart_archives import texts_in

_GROUP = r"(?<![\w.-])((?:[a-z0-9-]++\.)++[a-z]++)"
# The `apiVersion` of a manifest is no question.
_WITH_VERSION = re.compile(rf"(apiVersion:\s*+[\"']?)?{_GROUP}/v\d")
_QUOTED = re.compile(rf'"{_GROUP}(?:/%[sv][^"\n]*+)?"')
_MOST_GROUPS = 200


def groups_in_archive(archive: str) -> list[str] | None:
    """Returns marks of the groups, or None for a chart that asks about no API."""
    texts = list(texts_in(archive, lambda name: "/crds/" not in name and not name.endswith(".md")))
    asking = [text for text in texts if "APIVersions" in text]
    if not asking:
        return None
    named = {_mark_of(group) for text in asking for group in _QUOTED.findall(text)}
    return sorted(named.union(*map(groups_in_text, texts)))[:_MOST_GROUPS]


def groups_in_text(text: str) -> list[str]:
    """Returns marks and not names, since the text may be values that hold a secret."""
    found = {_mark_of(group) for key, group in _WITH_VERSION.findall(text) if not key}
    return sorted(found)[:_MOST_GROUPS]


def by_group(api_versions: Iterable[str]) -> dict[str, list[str]]:
    """`api_versions` are as Helm lists them: `apps/v1` and `apps/v1/Deployment`."""
    served = defaultdict(list)
    for api in api_versions:
        served[_mark_of(api.partition("/")[0])].append(api)
    return dict(served)


def served_digest(groups: Iterable[str], served: Mapping[str, list[str]]) -> str:
    return _mark_of(" ".join(api for group in groups for api in served.get(group, ())))


def _mark_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
