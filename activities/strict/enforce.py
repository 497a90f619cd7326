"""Installs and lifts the policy of a strict Template or of a set."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from activities.runtime.failure import Failure, failing_as
from activities.strict.policy import PROBE_ANNOTATION, Policy, set_policy, strict_policy
from crds.conditions import Reason
from crds.refs import ObjectRef, Subject
from kube.client import BOOKKEEPER, Client
from kube.errors import Forbidden, NotFound, Rejected
from objects.policies import policy_refs
from rendering.object_rules import IgnoredFields

_PROBES, _PROBE_EVERY = 50, 0.2


async def enforce(kube: Client, template: Subject, ignored: IgnoredFields) -> None:
    """Returns once the API server acts on the policy. Raises Failure."""
    try:
        ignored.check()
    except ValueError as error:
        raise Failure(Reason.POLICY_INACTIVE, str(error)) from None
    build = partial(strict_policy, template, ignored.everywhere, by_rule=ignored.by_rule)
    await _install(kube, ObjectRef.template(template.namespace, template.name), build)


async def lock_instances(kube: Client, the_set: Subject) -> None:
    """Returns once the API server acts on the policy. Raises Failure."""
    ref = ObjectRef.instance_set(the_set.namespace, the_set.name)
    await _install(kube, ref, partial(set_policy, the_set))


async def _install(kube: Client, subject: ObjectRef, build: Callable[[str], Policy]) -> None:
    """`build` gets the operator's user name."""
    with failing_as(Reason.POLICY_INACTIVE, "can't install the admission policy"):
        policy = build(await kube.username())
        for obj in policy.objects:
            await kube.apply(obj, manager=BOOKKEEPER)
        for _ in range(_PROBES):
            if await _refuses(kube, subject, policy):
                return
            await asyncio.sleep(_PROBE_EVERY)
    raise Failure(
        Reason.POLICY_INACTIVE,
        "the API server ignores the policy; is its ValidatingAdmissionPolicy plugin enabled?",
    )


async def lift(kube: Client, template: Subject, *, was_strict: bool) -> None:
    """A Template that never was strict needs no rights to policies."""
    for ref in reversed(policy_refs(template)):
        try:
            if live := await kube.find(ref):
                with suppress(NotFound):
                    await kube.delete(live)
        except Forbidden:
            if was_strict:
                raise


async def _refuses(kube: Client, ref: ObjectRef, policy: Policy) -> bool:
    """Dry-runs an edit of the policy's subject that the policy is written to refuse."""
    metadata = {"labels": policy.labels, "annotations": {PROBE_ANNOTATION: policy.probe}}
    try:
        await kube.merge(ref, {"metadata": metadata}, dry_run=True)
    except Rejected as error:
        if policy.probe not in str(error):
            raise
        return True
    return False
