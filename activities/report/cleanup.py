"""Tells how far a prune or a finalization has come, and what is in its way."""

from collections.abc import Sequence
from dataclasses import dataclass

from activities.report.draft import Draft
from activities.runtime.contracts.instances import CleanupRequest, PendingDelete
from activities.store.inventory import entry_for
from activities.target.search import Search
from crds.conditions import ConditionType as Type
from crds.conditions import Reason
from crds.instance import AppliedAs
from crds.refs import ObjectRef


@dataclass(frozen=True)
class Pruned:
    request: CleanupRequest
    pending: Sequence[PendingDelete]
    search: Search

    def tell(self, draft: Draft) -> None:
        draft.inventory.include(self.search.entries)
        _tell_disposal(draft, self.request.orphans, self.pending)
        draft.inventory.untrack(self.search.searched)
        draft.applied(self.request.revision)
        if draft.bug_in(Type.APPLIED):
            draft.passed(Type.APPLIED)
        if self.pending:
            draft.conclude()
        else:
            draft.clean_pass()


@dataclass(frozen=True)
class IdentityChanged:
    applied_as: AppliedAs

    def tell(self, draft: Draft) -> None:
        draft.status.applied_as = self.applied_as


@dataclass(frozen=True)
class DeletionWaits:
    """A hook or a dependent goes first."""

    reason: str
    message: str
    is_blocked: bool

    def tell(self, draft: Draft) -> None:
        draft.generation = draft.instance.generation
        (draft.not_ready if self.is_blocked else draft.progressing)(self.reason, self.message)


@dataclass(frozen=True)
class Disposed:
    """A finalization has had one try at these objects."""

    refs: Sequence[ObjectRef]
    pending: Sequence[PendingDelete]
    unsearched: Sequence[PendingDelete]
    """Each stands for a kind that could not be searched."""

    def tell(self, draft: Draft) -> None:
        status, inventory, tracked = draft.status, draft.inventory, draft.status.tracked_gvks
        _tell_disposal(draft, self.refs, self.pending)
        # If the kinds were lost they must stay so, or the next attempt would not search them all.
        status.tracked_gvks = tracked
        status.observed_generation = draft.generation = draft.instance.generation
        if inventory.failed():
            draft.not_ready(Reason.DELETION_BLOCKED, inventory.obstacles())
        elif kind := next((each for each in self.unsearched if each.blocked), None):
            message = f"can't search for {kind.ref.kind} objects to delete: {kind.obstacle}"
            draft.not_ready(Reason.DELETION_BLOCKED, message)
        elif self.pending:
            message = f"Waiting for {self.pending[0].ref} to go: {self.pending[0].obstacle}."
            draft.progressing(Reason.WAITING_FOR_DELETION, message)


def _tell_disposal(
    draft: Draft, refs: Sequence[ObjectRef], pending: Sequence[PendingDelete]
) -> None:
    obstacles = {each.ref.identity: each.obstacle if each.blocked else None for each in pending}
    draft.inventory.include(entry_for(each.ref, None) for each in pending)
    draft.inventory.drop({ref.identity for ref in refs} - obstacles.keys())
    draft.inventory.mark_blocked(obstacles)
