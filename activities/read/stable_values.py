"""Tells whether a Template may generate values, and whether someone has asked for new ones."""

from dataclasses import dataclass

from activities.read.template import freezes
from activities.store.instance import Instance
from activities.store.saved_render import SavedRender
from crds.names import ROTATE_ANNOTATION
from crds.template import Template
from objects.ownership import annotations_of
from rendering.generated.memory import may_generate
from rendering.generated.settling import EVERY_OBJECT

_BETWEEN_REQUESTS = "; "


def may_generate_values(template: Template) -> bool:
    spec = template.spec
    return bool(spec.helm) or may_generate(spec.gotemplate or spec.jinja2 or "")


def is_worth_saving(template: Template) -> bool:
    """An instance that freezes gets no repairs, so only its generated values matter."""
    return not freezes(template) or may_generate_values(template)


@dataclass(frozen=True)
class Rotation:
    """Holds the requests for new values that `template-operator rotate` has left on the instance.

    A request is the instance's UID, a time and any objects as `kind/name`, with spaces between.
    Semicolons part the requests.
    """

    text: str = ""

    @classmethod
    def of(cls, instance: Instance) -> "Rotation":
        """A request that came with a copy or a backup of the instance counts as none."""
        text = annotations_of(instance.raw).get(ROTATE_ANNOTATION, "")
        return cls(text) if text.startswith(f"{instance.subject.uid} ") else cls()

    def followed_by(self, request: str, instance: Instance) -> "Rotation":
        """Adds a request, and keeps those that the status does not show as met.

        They stay apart, since the operator may have met one before the status could say so.
        """
        return Rotation(_BETWEEN_REQUESTS.join([*self._unmet(instance, None), request]))

    def due(self, instance: Instance, saved: SavedRender | None) -> list[str]:
        """Returns what is to get new values now. Nothing is, once a render for this is saved."""
        named = (request.lower().split()[2:] for request in self._unmet(instance, saved))
        return [name for names in named for name in names or [EVERY_OBJECT]]

    def _unmet(self, instance: Instance, saved: SavedRender | None) -> list[str]:
        records = instance.status.observed_rotation or "", saved.rotation if saved else ""
        met = {request for text in records for request in text.split(_BETWEEN_REQUESTS)}
        return [each for each in self.text.split(_BETWEEN_REQUESTS) if each and each not in met]
