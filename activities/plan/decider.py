"""Gathers the evidence for a decision on one object: whose it is, and what its dry run says."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from activities.plan.admission import looks_unchanged
from activities.plan.decisions import Create, Decision, Leave, Recreate, Refuse, Update, Wanted
from activities.plan.irreversible import as_far_as_possible
from activities.plan.nulls import Nulls
from activities.plan.recreate import objection_to_recreating
from activities.plan.refusals import refusal_of
from activities.plan.rules import changes_nothing, first_decision, ousting_patch
from activities.plan.stray_fields import without_stray_fields
from activities.store.record import CONFLICT_ATTEMPTS
from activities.target.target import Target
from crds.base import Json
from crds.names import EXCLUSIVE_ANNOTATION
from crds.refs import CRD, ObjectRef
from kube import errors
from kube.errors import (
    Conflict,
    Immutable,
    Invalid,
    KubeError,
    NotFound,
    Rejected,
    UnknownFields,
    WebhookDown,
)
from objects.fingerprint import Fingerprints
from objects.jobs import has_ttl, is_task, outcome_of, with_finalizer
from objects.ownership import ignored_but_ours, with_annotation
from objects.reset import reset_patch
from rendering.hooks import is_hook
from rendering.ignore_fields import keep_live_values
from rendering.masking import Masker
from rendering.offload import in_thread_if, is_large

# No object has this resourceVersion, so an apply with it creates or conflicts.
_ONLY_IF_MISSING = "1"


class Decider:
    def __init__(
        self,
        target: Target,
        masker: Masker,
        orphans: Sequence[ObjectRef] = (),
        fingerprints: Fingerprints | None = None,
        *,
        drops_stray_fields: bool = False,
    ) -> None:
        """A refusal names the one of `orphans` that is in the way, if there is one."""
        self.target = target
        self._masker = masker
        self._orphans = orphans
        self._fingerprints = fingerprints
        self._drops_stray_fields = drops_stray_fields
        self._nulls = Nulls(target.kube)

    async def decide(self, wanted: Wanted, live: Json | None) -> Decision:
        """`live` may be out of date. A new object is not even read, unless its dry run finds it."""
        return await self.on_current_version(wanted, live, self._with_dry_run)

    async def revise(self, earlier: Decision, live: Json | None) -> Decision:
        """Decides again for a version that has come since the dry run. Raises KubeError.

        Only what deletes or resets something gets another dry run, as the object may be another.
        """
        if isinstance(earlier, Recreate) or (
            isinstance(earlier, Update) and earlier.invalid_fields
        ):
            return await self._with_dry_run(earlier.wanted, live)
        return await self.without_dry_run(earlier.wanted, live)

    async def without_dry_run(self, wanted: Wanted, live: Json | None) -> Decision:
        conflict = ""
        if live and not wanted.is_shared:
            conflict = await self.target.objection_to_taking(live)
        return first_decision(wanted, live, self.target.owner, conflict)

    async def on_current_version(
        self,
        wanted: Wanted,
        live: Json | None,
        attempt: Callable[[Wanted, Json | None], Awaitable[Decision]],
    ) -> Decision:
        """Repeats the attempt while the object moves on, and turns an error into a Refuse."""
        remaining = CONFLICT_ATTEMPTS
        try:
            while True:
                try:
                    return await attempt(wanted, live)
                except errors.NamespaceTerminating:
                    if not self.target.owner.first_applied:
                        raise
                    # One namespace that is slow to go must not hold up a parent's other children.
                    return Leave(wanted, None)
                except (Conflict, NotFound, Rejected) as error:
                    tried, live = live, await self.target.kube.get_if_exists(wanted.ref)
                    remaining -= 1
                    if not remaining or (live == tried and not isinstance(error, Conflict)):
                        raise
        except KubeError as error:
            return await self.refuse(wanted, live, error)

    async def refuse(self, wanted: Wanted, live: Json | None, error: KubeError) -> Refuse:
        tried = Decision(wanted, live)
        return await refusal_of(self.target.kube, tried, error, self._masker, self._orphans)

    async def body(self, wanted: Wanted, live: Json | None) -> Json:
        """Returns what to apply, with a precondition on the version that was decided on."""
        body = await self._nulls.settled(wanted.manifest)
        preconditions = {"resourceVersion": _ONLY_IF_MISSING}
        if live:
            preconditions = {key: live["metadata"][key] for key in ("uid", "resourceVersion")}
        if live and wanted.ignored:
            once_set = ignored_but_ours(live, wanted.ignored)
            body = await asyncio.to_thread(keep_live_values, body, live, wanted.ignored, once_set)
        if wanted.ref.group_kind == CRD and not wanted.is_shared:
            body = with_annotation(body, EXCLUSIVE_ANNOTATION, "true")
        is_recorded = live and outcome_of(live) and wanted.entry and wanted.entry.outcome
        if (has_ttl(body) or (is_hook(body) and is_task(body))) and not is_recorded:
            body = with_finalizer(body)
        return body | {"metadata": body["metadata"] | preconditions}

    async def fingerprint(self, wanted: Wanted, live: Json, body: Json | None = None) -> str | None:
        """It is that of the body which the next pass will build, which depends on `live`."""
        if self._fingerprints is None:
            return None
        body = body or await self.body(wanted, live)
        return await in_thread_if(is_large(body), self._fingerprints.of, body, live)

    async def mended(self, wanted: Wanted, error: KubeError) -> Wanted | None:
        """Returns the object without its stray fields, if they are the error and may go."""
        if not (self._drops_stray_fields and isinstance(error, UnknownFields)):
            return None
        settled = replace(wanted, manifest=await self._nulls.settled(wanted.manifest))
        return await without_stray_fields(self.target.kube, settled)

    async def depends_on_live_state(self, refused: Refuse) -> bool:
        """Tells whether a change in the cluster, such as a hook makes, could lift the refusal."""
        if refused.cause is UnknownFields:
            return refused.wanted.is_custom
        if refused.is_by_admission or not (refused.live and issubclass(refused.cause, Invalid)):
            return refused.is_by_admission
        try:
            manifest = await self._nulls.settled(refused.wanted.manifest)
            await self.target.kube.create(manifest, dry_run=True)
        except KubeError as error:  # Only a manifest that is invalid by itself stays refused.
            return not isinstance(error, Invalid) or errors.is_taken(error)
        return True

    async def _with_dry_run(self, wanted: Wanted, live: Json | None) -> Decision:
        while True:
            try:
                return await self._dry_run(wanted, live)
            except UnknownFields as error:
                if (mended := await self.mended(wanted, error)) is None:
                    raise
                wanted = mended

    async def _dry_run(self, wanted: Wanted, live: Json | None) -> Decision:
        decision = await self.without_dry_run(wanted, live)
        if not isinstance(decision, Create | Update):
            return decision
        body = await self.body(wanted, live)
        if live is None:
            await self.target.kube.apply(body, dry_run=True, manager=wanted.manager)
            return decision
        if recorded := await self._fingerprint_that_holds(wanted, live, body):
            return Leave(wanted, live, recorded)
        try:
            return await self._dry_run_change(wanted, live, body)
        except Rejected as refusal:
            is_lasting = isinstance(refusal, Invalid) or errors.is_verdict(refusal)
            if not (is_lasting and wanted.may_keep_fields):
                raise

            async def dry_run(keeping: Wanted) -> Decision:
                return await self._dry_run_update(keeping, live, await self.body(keeping, live))

            return await as_far_as_possible(wanted, live, refusal, dry_run)

    async def _dry_run_change(self, wanted: Wanted, live: Json, body: Json) -> Decision:
        try:
            return await self._dry_run_update(wanted, live, body)
        except Immutable as refusal:
            return await self._dry_run_recreation(wanted, live, refusal)
        except (Rejected, WebhookDown) as error:
            # Admission that refuses an object which we would not change holds nothing up.
            is_by_admission = errors.is_from_admission(error)
            if is_by_admission and looks_unchanged(body, live, was_applied=wanted.was_applied):
                return Leave(wanted, live)
            raise

    async def _fingerprint_that_holds(self, wanted: Wanted, live: Json, body: Json) -> str | None:
        recorded = wanted.entry.fingerprint if wanted.entry else None
        if not (self._fingerprints and recorded) or ousting_patch(wanted, live):
            return None
        holds = await in_thread_if(is_large(body), self._fingerprints.holds, recorded, body, live)
        return recorded if holds else None

    async def _dry_run_update(self, wanted: Wanted, live: Json, body: Json) -> Decision:
        kube = self.target.kube
        try:
            predicted = await kube.apply(body, dry_run=True, manager=wanted.manager)
        except Invalid as invalid:
            if patch := reset_patch(body, live, invalid.fields):
                with suppress(Rejected):
                    predicted = await kube.merge(wanted.ref, patch, dry_run=True)
                    return Update(wanted, live, predicted, invalid.fields)
            raise
        if changes_nothing(wanted, live, predicted):
            return Leave(wanted, live, await self.fingerprint(wanted, live, body))
        return Update(wanted, live, predicted)

    async def _dry_run_recreation(self, wanted: Wanted, live: Json, refusal: Immutable) -> Recreate:
        if (objection := objection_to_recreating(wanted, live)) is not None:
            raise Immutable(f"{refusal}{objection}", refusal.fields)
        with suppress(errors.AlreadyExists):  # The replacement is valid but for its name.
            await self.target.kube.create(await self._nulls.settled(wanted.manifest), dry_run=True)
        return Recreate(wanted, live)
