"""Gives a preflight the instance and the Template that a member would have on a revision."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from activities.read.revision import StagedTemplate, staged_template
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from crds.base import Json
from crds.refs import ObjectRef, template_ref_of
from crds.template import Template
from objects.freezing import applied_content_of
from rendering.selectors import namespace_permitted
from rollouts.ledger import Ledger
from sets.members import Namespace


class Standing(NamedTuple):
    """Says how a member stands to the revision on trial."""

    can_try: bool = True
    foreign_parameters: tuple[str, ...] = ()


class Trials(Protocol):
    """Its methods raise Failure."""

    @property
    def needs_namespaces(self) -> bool: ...

    def standing_of(self, raw: Json, namespace: Namespace) -> Standing | None:
        """Returns None for an instance that is no member after all."""

    async def inputs(
        self, raw: Json, namespace: Namespace, *, on_stable: bool
    ) -> tuple[Instance, Template]: ...


@dataclass(frozen=True)
class TemplateTrials:
    tools: Toolbox
    raw: Json
    ledger: Ledger
    new: StagedTemplate

    @property
    def needs_namespaces(self) -> bool:
        targets = self.new.spec.target_namespaces
        return bool(targets and targets.selector)

    def standing_of(self, raw: Json, namespace: Namespace) -> Standing | None:
        is_permitted = namespace_permitted(self.new, namespace.name, namespace.labels)
        is_member = is_permitted or applied_content_of(raw) is not None
        if not is_member or template_ref_of(raw) != ObjectRef.of(self.raw):
            return None
        given = {parameter["name"] for parameter in raw["spec"].get("parameters", ())}
        declared = {parameter.name for parameter in self.new.spec.parameters}
        foreign = (given - declared) & self.new.staging.known_parameters
        return Standing(is_permitted, tuple(sorted(foreign)))

    async def inputs(
        self, raw: Json, namespace: Namespace, *, on_stable: bool
    ) -> tuple[Instance, Template]:
        if on_stable:
            return Instance(raw), await staged_template(self.tools, self.raw, self.ledger, None)
        return Instance(raw), self.new
