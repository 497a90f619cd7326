"""Finds the secret values of an instance, also those that a parent has passed down to it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from activities.read.snapshot import Snapshot
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from activities.store.owners import find_owner
from crds.base import Json
from crds.sources import source_of
from objects.ownership import owner_uid
from rendering.masking import Masker, strings_in
from rendering.objects import secret_values
from template_operator.preview.client import MissingRight
from template_operator.preview.redaction import Redactor
from template_operator.preview.renders import render_today


@dataclass(frozen=True)
class Secrecy:
    secrets: Sequence[str] = field(default=(), repr=False)
    accounted_for: frozenset[str] | None = field(default=None, repr=False)
    """This is as in Redactor. It is None if the instance has nothing to do with Secrets."""

    @classmethod
    def of(
        cls, live: Instance | None, renders: Iterable[Snapshot | None], more: Iterable[str]
    ) -> "Secrecy":
        """A render that has failed accounts for nothing, so its old values stay hidden."""
        made, secrets = list(filter(None, renders)), list(more)
        for render in made:
            secrets += [*render.secrets, *secret_values(render.objects)]
        if not secrets and not (live and has_secrets(live)):
            return cls()
        return cls(secrets, frozenset(strings_in([render.objects for render in made])))

    @property
    def redactor(self) -> Redactor:
        return Redactor(Masker(self.secrets), self.accounted_for)

    def passed_to(self, *versions: Json) -> tuple[str, ...]:
        """A child's parameter that the parent does not render now may be an earlier secret."""
        if (accounted_for := self.accounted_for) is None:
            return ()
        given = [each for child in versions for each in child["spec"].get("parameters", ())]
        values = strings_in([[each.get("value"), each.get("defaultValue")] for each in given])
        return *self.secrets, *(value for value in values if value not in accounted_for)


_ALL_HIDDEN = Secrecy(accounted_for=frozenset())


class Ancestry:
    """Finds what live instances have from their parents, and renders each parent only once."""

    def __init__(self, tools: Toolbox) -> None:
        self._tools = tools
        self._parents: dict[str, Secrecy] = {}

    async def secrets_of(self, live: Json) -> tuple[str, ...]:
        if (uid := owner_uid(live)) is None:
            return ()
        if uid not in self._parents:
            self._parents[uid] = _ALL_HIDDEN  # It stays so if the user may not read the parent.
            with suppress(MissingRight):
                self._parents[uid] = await self._of_parent(live)
        return self._parents[uid].passed_to(live)

    async def _of_parent(self, child: Json) -> Secrecy:
        if (raw := await find_owner(self._tools.kube, child)) is None:
            return Secrecy()
        parent = Instance(raw)
        inherited = await self.secrets_of(raw)
        if not inherited and not has_secrets(parent):
            return Secrecy()
        return Secrecy.of(parent, [await render_today(self._tools, parent)], inherited)


def sourced_values(*renders: Snapshot | None) -> list[str]:
    """Returns all that their parameters have read through valueFrom."""
    parameters = [render.basis.inputs.parameters for render in renders if render]
    read = [p.values[each.name] for p in parameters for each in p.status if each.value_from]
    return list(strings_in(read))


def has_secrets(instance: Instance) -> bool:
    """Looks at the status as well as the spec, since the spec may have moved on since the apply."""
    status = instance.status
    sources = [each.get("valueFrom") for each in instance.raw["spec"].get("parameters", [])]
    sources += [each.value_from for each in status.resolved_parameters or []]
    kinds = {each.kind for each in (*(status.rendered_resources or ()), *(status.lookups or ()))}
    return "Secret" in kinds | {source_of(source, "").kind for source in sources if source}
