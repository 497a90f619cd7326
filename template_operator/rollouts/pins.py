"""`pin`. It checks the revision first if the user may read the Template."""

import re
from contextlib import suppress

from activities.store.instance import Instance
from crds.refs import ObjectRef
from crds.rollout import DIGEST, Phase
from kube.client import Client
from kube.errors import Forbidden
from template_operator import terminal
from template_operator.errors import CommandError
from template_operator.inspection.edits import edit_one
from template_operator.inspection.instances import Scope, not_found
from template_operator.inspection.names import INSTANCE
from template_operator.rollouts.subjects import read_current


async def pin_instance(scope: Scope, argument: str, revision: str | None) -> None:
    wanted = None if revision is None else number_or_digest(revision)
    async with scope.connect() as (kube, namespace):
        ref = ObjectRef.instance(namespace, INSTANCE.name_in(argument))
        if (raw := await kube.get_if_exists(ref)) is None:
            raise not_found(ref)
        instance = Instance(raw)
        if (wanted := wanted or instance.status.applied_revision) is None:
            raise CommandError(f"{ref} runs no revision of a rollout; name one with --revision")
        with suppress(Forbidden):
            await _require_pinnable(kube, instance.template_ref, wanted)
        await edit_one(kube, ref, {"spec": {"templateRef": {"revision": wanted}}})
    terminal.show([f"templateinstance/{ref.name} pinned to revision {wanted}"])


def number_or_digest(text: str) -> int | str:
    if re.fullmatch(DIGEST, text):
        return text
    if re.fullmatch(r"[1-9][0-9]{0,8}", text):
        return int(text)
    raise CommandError(f"{text!r} is neither the number of a revision nor its digest")


async def _require_pinnable(kube: Client, ref: ObjectRef, wanted: int | str) -> None:
    template, status = await read_current(kube, ref)
    oldest = template["spec"]["rollout"].get("oldestRevision", 0)
    usable = [r for r in status.history if r.result == Phase.COMPLETE and r.revision >= oldest]
    if not any(wanted in (each.revision, each.digest) for each in usable):
        listed = ", ".join(str(each.revision) for each in usable) or "none"
        raise CommandError(
            f"revision {wanted} can't be pinned; those that have been stable, and are kept and"
            f" supported, are {listed}"
        )
