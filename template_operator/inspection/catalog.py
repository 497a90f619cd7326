"""Finds the published Templates that are open to a namespace, and describes them."""

import json
import textwrap
from collections.abc import Iterator
from contextlib import suppress

from crds.base import Json
from crds.listing import ListedParameter, TemplateListing, TemplateListingSpec, veiled
from crds.names import API_VERSION, INSTANCE_KIND, LISTING_KIND
from crds.refs import ObjectRef
from kube.client import Selection
from kube.errors import Forbidden, KindNotServed
from objects.ownership import labels_of
from rendering.selectors import admits
from template_operator import terminal
from template_operator.errors import CommandError
from template_operator.inspection.instances import Scope
from template_operator.inspection.names import TEMPLATE

_WIDTH = 100
_EMPTY: dict[str | None, object] = {"number": 0, "bool": False, "array": [], "object": {}}


async def read_catalog(scope: Scope) -> tuple[str, list[TemplateListingSpec]]:
    """Returns the namespace that is meant, and what is open to it."""
    async with scope.connect() as (kube, namespace):
        try:
            found = await kube.list(Selection(API_VERSION, LISTING_KIND))
        except KindNotServed:
            raise CommandError(f"the cluster has no {LISTING_KIND} CRD; upgrade the CRDs") from None
        labels = None
        with suppress(Forbidden):
            if (live := await kube.find(ObjectRef("v1", "Namespace", "", namespace))) is None:
                raise CommandError(f'namespace "{namespace}" not found')
            labels = labels_of(live)
    if labels is None:
        terminal.tell(f"note: you may not read {namespace}'s labels, so selectors count as met")
    listings = map(TemplateListing.model_validate, found)
    are_open = (each.spec for each in listings if _is_open(each, namespace, labels))
    return namespace, sorted(are_open, key=lambda each: each.template)


def _is_open(listing: TemplateListing, namespace: str, labels: dict[str, str] | None) -> bool:
    uid, home = listing.metadata.name, listing.spec.template.partition("/")[0]
    targets = listing.spec.target_namespaces
    return admits(targets, veiled(home, uid), veiled(namespace, uid), labels)


def pick(catalog: list[TemplateListingSpec], argument: str, namespace: str) -> TemplateListingSpec:
    home, name = TEMPLATE.place_in(argument)
    found = [e for e in catalog if e.template.endswith(f"/{name}") and home in ("", _home(e))]
    if len(found) > 1:
        raise CommandError(f"say which one: {', '.join(each.template for each in found)}")
    if not found:
        raise CommandError(
            f"no published Template {argument} is open to namespace {namespace};"
            " template-operator catalog lists those that are"
        )
    return found[0]


def _home(listing: TemplateListingSpec) -> str:
    return listing.template.partition("/")[0]


def as_json(listing: TemplateListingSpec) -> Json:
    shown = listing.model_dump(
        mode="json", include={"description", "parameters", "outputs"}, exclude_none=True
    )
    return {"namespace": _home(listing), "name": listing.template.partition("/")[2]} | shown


def as_table(catalog: list[TemplateListingSpec]) -> list[str]:
    rows = [(each.template, each.description.strip().partition("\n")[0]) for each in catalog]
    return terminal.table([("TEMPLATE", "DESCRIPTION"), *rows])


def explained(listing: TemplateListingSpec) -> Iterator[str]:
    yield from (listing.template, "", *listing.description.strip().splitlines(), "")
    yield "Parameters:" if listing.parameters else "It takes no parameters."
    for parameter in listing.parameters:
        yield f"  {parameter.name}"
        yield from (f"    {line}" for line in _about(parameter))
    if listing.outputs:
        yield from ("", f"Outputs: {', '.join(listing.outputs)}")


def new_instance(listing: TemplateListingSpec, name: str, namespace: str) -> Iterator[str]:
    """A required parameter has no value, so that the API server refuses it until it has one."""
    home, _, template = listing.template.partition("/")
    yield from (f"apiVersion: {API_VERSION}", f"kind: {INSTANCE_KIND}", "metadata:")
    yield from (f"  name: {_literal(name)}", f"  namespace: {_literal(namespace)}", "spec:")
    yield f"  templateRef: {{name: {_literal(template)}, namespace: {_literal(home)}}}"
    if listing.parameters:
        yield "  parameters:"
    for each in sorted(listing.parameters, key=lambda parameter: not parameter.required):
        yield from (f"    # {line}" for line in _about(each))
        if each.required:
            yield from (f"    - name: {_literal(each.name)}", "      value:")
        else:
            value = _EMPTY.get(each.type, "") if each.value is None else each.value
            yield f"    # - {{name: {_literal(each.name)}, value: {_literal(value)}}}"


def _about(parameter: ListedParameter) -> Iterator[str]:
    yield from textwrap.wrap(parameter.description or "", _WIDTH)
    if parameter.required:
        facts = ["Required."]
    elif parameter.sourced:
        facts = ["The platform supplies a default."]
    else:
        facts = [
            "Optional." if parameter.value is None else f"Default: {_literal(parameter.value)}."
        ]
    facts += [f"Type: {parameter.type}."] * bool(parameter.type)
    facts += [f"One of: {', '.join(map(_literal, parameter.enum or ()))}."] * bool(parameter.enum)
    facts += [f"Matches: {parameter.pattern}"] * bool(parameter.pattern)
    yield " ".join(facts)


def _literal(value: object) -> str:
    """JSON is YAML, and means the same to every parser."""
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)
