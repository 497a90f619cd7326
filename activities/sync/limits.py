"""Whether a prune is so large that it looks like a mistake. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from crds.base import at_most
from crds.instance import TemplateInstanceStatus
from crds.refs import INSTANCE, ObjectRef

_FEW_CHILDREN = 3
_SHARE_OF_CHILDREN = "25%"


@dataclass(frozen=True)
class PruneLimits:
    """The counts are those of the last render that was not held.

    The inventory won't do for them: it also has the objects that took the orphans' place.
    """

    setting: int | str | None
    objects: int
    children: int

    @classmethod
    def of(cls, setting: int | str | None, status: TemplateInstanceStatus) -> Self:
        entries = status.rendered_resources or []
        existing = [ObjectRef.of_entry(e) for e in entries if e.uid and not (e.hook or e.held)]
        children = status.child_count or _children_in(existing)
        return cls(setting, status.object_count or len(existing), children)

    def after(self, rendered: Sequence[ObjectRef]) -> Self:
        return replace(self, objects=len(rendered), children=_children_in(rendered))

    def record_in(self, status: TemplateInstanceStatus) -> None:
        status.object_count = self.objects if isinstance(self.setting, str) else None
        status.child_count = self.children if self.children > _FEW_CHILDREN else None

    def why_exceeded(
        self, orphans: Sequence[ObjectRef], deleted: Sequence[ObjectRef], *, is_empty: bool
    ) -> str:
        """Empty if the prune may go ahead. `deleted` are the orphans that would not be released."""
        if self.setting == "100%":
            return ""
        if self.setting is not None and len(orphans) > at_most(self.setting, self.objects):
            return "the prune limit is exceeded"
        if is_empty and deleted:
            return "the render is empty"
        if _children_in(deleted) > max(_FEW_CHILDREN, at_most(_SHARE_OF_CHILDREN, self.children)):
            return "more than a quarter of the child instances would go"
        return ""


def _children_in(refs: Sequence[ObjectRef]) -> int:
    return sum(ref.group_kind == INSTANCE for ref in refs)
