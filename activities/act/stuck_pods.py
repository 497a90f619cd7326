"""Deletes the broken Pods that keep a StatefulSet from going on to its latest revision.

Its controller waits for each Pod to be Ready before it replaces any. So without this, neither a
rollback nor a fix would ever reach a Pod that crashes.
"""

from collections.abc import Sequence
from contextlib import suppress

from activities.act.attempt import Attempt
from activities.act.gate import delete_pod
from activities.read.health import Assessment
from activities.target.target import Owned
from crds.refs import ObjectRef
from kube.errors import Conflict, KubeError, NotFound


async def unblock_updates(attempt: Attempt, objects: Sequence[Owned], found: Assessment) -> None:
    blocking = [
        (live, pod)
        for entry, live, _ in objects
        if live and entry.ref in found.pods
        for pod in found.pods[entry.ref].blocking
    ]
    for workload, pod in blocking:
        ref, owner = ObjectRef.of(pod), ObjectRef.of(workload)
        try:
            with suppress(Conflict, NotFound):
                await delete_pod(attempt, workload, pod)
                attempt.note("deleted", ref, f"it kept {owner} from its update")
                message = f"{ref} was deleted: it was not Ready, and kept {owner} from its update."
                await attempt.announce("PodDeleted", message)
        except KubeError as error:
            message = f"{ref} keeps {owner} from its update, so delete it. We can't: {error}"
            await attempt.announce("PodInTheWay", message, warning=True)
