"""Finds what is in a chart's `crds` folders, which is shared by instances and never deleted."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

from crds.names import APPLY_POLICY_ANNOTATION, CHART_ANNOTATION, CHART_VERSION_ANNOTATION
from crds.raw import Json
from crds.refs import CRD, ObjectRef
from rendering import yaml
from rendering.chart_archives import texts_in
from rendering.fault import Fault
from rendering.manifests import parse_objects

_IN_CRDS_FOLDER = re.compile(r"[^/]+(/charts/[^/]+)*/crds/.*\.(ya?ml|json)")
_DOCUMENT_START = re.compile(r"^---", re.MULTILINE)
_DEFINITION = re.compile(rf"^kind: *{CRD[1]}", re.MULTILINE)
_DOTTED_NAME = re.compile(r"(?<![a-z0-9-])[a-z0-9-]++(?:\.[a-z0-9-]++)+")


def is_shared(obj: Json) -> bool:
    return CHART_ANNOTATION in (obj["metadata"].get("annotations") or {})


def as_shared(obj: Json, origin: tuple[str, str], policy: str = "Update") -> Json:
    """`origin` is the chart's name and version."""
    marks = {CHART_ANNOTATION: origin[0], CHART_VERSION_ANNOTATION: origin[1]}
    marks |= {APPLY_POLICY_ANNOTATION: "CreateOnly"} if policy == "Create" else {}
    annotations = (obj["metadata"].get("annotations") or {}) | marks
    return obj | {"metadata": obj["metadata"] | {"annotations": annotations}}


def with_shared_marked(
    objects: list[Json], archive: str, origin: tuple[str, str], policy: str
) -> list[Json]:
    """Marks what is from those folders. As under Helm, the first with a name counts."""
    result, seen = [], set()
    for obj in objects:
        ref = ObjectRef.of(obj)
        if ref.group_kind == CRD:
            is_in_folder = ref.name in _names_in(archive)
        else:
            is_in_folder = (ref.kind, ref.namespace, ref.name) in _others_in(archive)
        if not is_in_folder:
            result.append(obj)
        elif policy != "Skip" and ref.identity not in seen:
            seen.add(ref.identity)
            result.append(as_shared(obj, origin, policy))
    return result


def apis_in_archive(archive: str) -> frozenset[str]:
    """Those of disabled subcharts too."""
    return apis_defined_by(each for text in _texts(archive) for each in yaml.load_documents(text))


def apis_defined_by(definitions: Iterable[Json]) -> frozenset[str]:
    """As Helm lists them: `apps/v1` and `apps/v1/Deployment`."""
    apis = set()
    for definition in definitions:
        match definition:
            case {
                "spec": {
                    "group": str(group),
                    "names": {"kind": str(kind)},
                    "versions": list(versions),
                }
            }:
                served = [
                    f"{group}/{v.get('name')}"
                    for v in versions
                    if isinstance(v, dict) and v.get("served")
                ]
                apis |= {*served, *(f"{api_version}/{kind}" for api_version in served)}
    return frozenset(apis)


@lru_cache(maxsize=32)
def _names_in(archive: str) -> frozenset[str]:
    """Not by Helm's `# Source:` comments, which such a file may hold too.

    A name that is found by mistake only keeps a CRD from being deleted.
    """
    texts = _texts(archive)
    return frozenset(name for text in texts for name in _DOTTED_NAME.findall(text))


@lru_cache(maxsize=32)
def _others_in(archive: str) -> frozenset[tuple[str, str, str]]:
    """Returns the kind, namespace and name of each object there that is no CRD.

    The CRDs are not parsed, as they can be megabytes.
    """
    found: list[Json] = []
    for document in (part for text in _texts(archive) for part in _DOCUMENT_START.split(text)):
        if not _DEFINITION.search(document):
            with suppress(Fault):  # It may be of a subchart that is switched off.
                found += parse_objects(document)
    return frozenset((ref.kind, ref.namespace, ref.name) for ref in map(ObjectRef.of, found))


def _texts(archive: str) -> Iterator[str]:
    return texts_in(archive, _IN_CRDS_FOLDER.fullmatch)
