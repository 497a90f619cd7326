"""Renders by the operator's own steps, with stand-ins for sources that the user may not read."""

from contextlib import suppress
from dataclasses import replace

from activities.read.basis import read_basis
from activities.read.snapshot import Snapshot, take_snapshot
from activities.read.sources import ClusterSources
from activities.read.template import template_for
from activities.runtime.failure import Failure, failing_as
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from crds.conditions import Reason
from crds.instance import ValueFrom
from crds.principals import TENANT
from crds.template import Template
from objects.digests import digest_of
from rendering.parameters import sourced_defaults
from rendering.value_from import Unreadable, ValueReader
from template_operator.preview.client import MissingRight, PreviewClient
from template_operator.preview.read_only import ReadOnlyClient

_FOR_LACK_OF_TRUST = (
    Reason.SCOPE_NOT_PERMITTED,
    Reason.UNSAFE_PARAMETER,
    Reason.PARAMETER_ACCESS_DENIED,
)


def trusting(tools: Toolbox) -> Toolbox:
    return replace(tools, trusted_namespaces=frozenset("*"))


async def render(
    tools: Toolbox, instance: Instance, template: Template, *, variant: int = 0
) -> Snapshot:
    """Each variant has other stand-ins. Raises Failure."""
    is_estimate = isinstance(tools.kube, ReadOnlyClient)
    unseen = await _unseen_sources(tools, instance, template) if is_estimate else {}
    stand_ins = {name: _stand_in(source, variant) for name, source in unseen.items()}
    if stand_ins:
        instance, template = _with_stand_ins(instance, template, stand_ins)
    snapshot = await take_snapshot(tools, instance, await read_basis(tools, instance, template))
    return replace(snapshot, secrets=[*snapshot.secrets, *stand_ins.values()])


async def render_at_least_trust(
    tools: Toolbox, instance: Instance, template: Template
) -> tuple[Snapshot, bool]:
    """Tries without trust first, as most renders need none, and tells whether this one does."""
    try:
        snapshot = await render(tools, instance, template)
        if not snapshot.basis.inputs.access_denied:
            return snapshot, False
    except Failure as failure:
        if failure.reason not in _FOR_LACK_OF_TRUST:
            raise
    return await render(trusting(tools), instance, template), True


async def render_today(tools: Toolbox, live: Instance) -> Snapshot | None:
    """Renders without the files and without what a parent would change, or else returns None."""
    assert isinstance(tools.kube, PreviewClient)
    identities = tools.kube.impersonable
    kube = replace(tools.kube.for_instance({}), sources={}, impersonable=identities)
    tools = replace(tools if TENANT.user in identities else trusting(tools), kube=kube)
    with suppress(Failure, MissingRight):
        return await render(tools, live, await template_for(tools, live))
    return None


async def _unseen_sources(
    tools: Toolbox, instance: Instance, template: Template
) -> dict[str, ValueFrom]:
    """Returns the sources by parameter. One that is out of its author's reach is not tried."""
    assert isinstance(tools.kube, ReadOnlyClient)
    kube = tools.kube

    async def is_unseen(source: ValueFrom, of_template: bool) -> bool:
        probe = replace(kube, unseen=set())
        sources = ClusterSources(replace(tools, kube=probe), instance, of_template=of_template)
        about = "can't read a parameter's source"
        with failing_as(Reason.PARAMETER_RESOLUTION_FAILED, about), suppress(Unreadable):
            await ValueReader(sources, instance.subject.namespace).read(source, None)
        kube.unseen.update(probe.unseen)
        return bool(probe.unseen)

    defaults = sourced_defaults(template.spec, instance.model)
    return {
        each.name: each.value_from
        for each in (*instance.model.spec.parameters, *defaults.values())
        if each.value_from and await is_unseen(each.value_from, each.name in defaults)
    }


def _stand_in(source: ValueFrom, variant: int) -> str:
    """Digits pass for a number and for a name. Another source gets others, and so is a change."""
    return f"{variant + 1}{int(digest_of(source.to_json(), variant), 16) % 10**8:08}"


def _with_stand_ins(
    instance: Instance, template: Template, unseen: dict[str, str]
) -> tuple[Instance, Template]:
    """The rules for these parameters are lifted, since only the real value meets them."""
    template = template.model_copy(deep=True)
    values: dict[str, object] = dict(unseen)
    for parameter in (each for each in template.spec.parameters if each.name in unseen):
        stand_in = unseen[parameter.name]
        shapes = {"array": [stand_in], "object": {"unknown": stand_in}}
        values[parameter.name] = shapes.get(parameter.type or "", stand_in)
        parameter.type = parameter.pattern = parameter.enum = None
        parameter.value, parameter.value_from = values[parameter.name], None
    given = [
        {"name": each["name"], "value": values[each["name"]]} if each["name"] in unseen else each
        for each in instance.raw["spec"].get("parameters", ())
    ]
    raw = instance.raw | {"spec": instance.raw["spec"] | {"parameters": given}}
    return Instance(raw), template
