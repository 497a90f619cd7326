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


def may_generate_values(template: Template) -> bool:
    spec = template.spec
    return bool(spec.helm) or may_generate(spec.gotemplate or spec.jinja2 or "")


def is_worth_saving(template: Template) -> bool:
    """An instance that freezes gets no repairs, so only its generated values matter."""
    return not freezes(template) or may_generate_values(template)


@dataclass(frozen=True)
class Rotation:
    """Holds a request for new values, as `template-operator rotate` leaves it on the instance.

    Its text is the instance's UID, a time and any objects as `kind/name`, with spaces between.
    """

    text: str = ""

    @classmethod
    def of(cls, instance: Instance) -> "Rotation":
        """A request that came with a copy or a backup of the instance counts as none."""
        text = annotations_of(instance.raw).get(ROTATE_ANNOTATION, "")
        return cls(text) if text.startswith(f"{instance.subject.uid} ") else cls()

    @property
    def objects(self) -> list[str]:
        """Gives the objects in lower case. An empty list stands for all."""
        return self.text.lower().split()[2:]

    def due(self, instance: Instance, saved: SavedRender | None) -> list[str]:
        """Returns what is to get new values now. Nothing is, once a render for this is saved."""
        if self.text in ("", instance.status.observed_rotation, saved and saved.rotation):
            return []
        return self.objects or [EVERY_OBJECT]
