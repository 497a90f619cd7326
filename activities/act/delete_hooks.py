"""Runs the hooks of a deletion. They come from the saved render, so they need no Template."""

from activities.act.attempt import Attempt
from activities.act.hooks import Hooks, HookSet
from activities.read.basis import read_basis
from activities.read.principal import record_in
from activities.read.snapshot import take_snapshot
from activities.read.template import permitted_template
from activities.read.waits import running_hook
from activities.runtime.contracts.instances import Obstacle
from activities.runtime.failure import Failure, masker_for, raise_new_outage
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from activities.store.saved_render import SavedRender, load_render
from crds.conditions import Reason
from crds.names import RECONCILE_ANNOTATION, SKIP_DELETE_HOOKS_ANNOTATION
from crds.refs import ObjectRef
from objects.digests import digest_of
from objects.ownership import is_terminating
from rendering.hooks import DELETE
from rendering.objects import secret_values

_WAY_PAST = f"To do without the hooks, annotate the instance {SKIP_DELETE_HOOKS_ANNOTATION}=true."


async def run_delete_hooks(attempt: Attempt, phase: str) -> Obstacle | None:
    """Runs the `pre` or `post` hooks, and returns None once the deletion may go on."""
    tools, instance = attempt.tools, attempt.instance
    release = instance.status.release
    if not (release and (release.has_delete_hooks or release.run)) or await _are_skipped(attempt):
        return None
    try:
        if (obstacle := await running_hook(attempt.target)) or not release.has_delete_hooks:
            return obstacle
        if phase == "pre" and not set(release.pending) & set(DELETE):
            release = release.model_copy(update={"pending": DELETE, "run": None})
            await Hooks(attempt).begin(release)
        if not release.pending[0].startswith(phase):
            return None
        saved = await _saved_or_fresh(tools, attempt.instance)
        # The instance may have turned to another Template, whose rights are not for these hooks.
        if (author := record_in(tools, saved)).template != attempt.applied_as.template:
            attempt = attempt.acting_as(author)
        attempt.target.require_in_scope(saved.hooks)
        secrets = [*saved.secrets, *secret_values([*saved.objects, *saved.hooks])]
        inputs = digest_of(instance.annotations.get(RECONCILE_ANNOTATION))[:24]
        masker = masker_for(saved.hooks, secrets)
        due = HookSet(saved.hooks, saved.hook_timeout, masker, inputs, saved.drops_stray_fields)
        return await Hooks(attempt).run(phase, due)
    except Failure as failure:
        raise_new_outage(failure)
        message = f"{failure.message.rstrip('.')}. {_WAY_PAST}"
        return Obstacle("a hook", Reason.DELETION_BLOCKED, message, has_failed=True)


async def _are_skipped(attempt: Attempt) -> bool:
    instance, kube = attempt.instance, attempt.tools.kube
    if instance.annotations.get(SKIP_DELETE_HOOKS_ANNOTATION) == "true":
        return True
    namespace = await kube.find(ObjectRef("v1", "Namespace", "", instance.subject.namespace))
    return namespace is None or is_terminating(namespace)  # Nothing can be created there.


async def _saved_or_fresh(tools: Toolbox, instance: Instance) -> SavedRender:
    if saved := (await load_render(tools, instance.subject)).render:
        return saved
    try:
        basis = await read_basis(tools, instance, await permitted_template(tools, instance))
        return (await take_snapshot(tools, instance, basis)).to_save()
    except Failure as failure:
        message = f"The saved delete hooks are lost, and a new render fails: {failure.message}"
        raise Failure(Reason.HOOK_FAILED, message, outage=failure.outage) from None
