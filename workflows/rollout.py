"""Runs the rollout of one revision of a Template. The steps are in `activities/`.

Its state is in Kubernetes, so a run may begin at any point: it passes by each step that is not
due. The rule for recorded histories in `workflows/instance.py` holds here too.
"""

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from activities.runtime.contracts import ROLLOUT_STEPS, SHOW, RolloutView, Task
    from crds.refs import Subject
    from workflows import steps
    from workflows.markdown import as_text
    from workflows.signals import CURRENT_STEP, LOOK_AGAIN, Signal

ROLLOUT_WORKFLOW = "Rollout"

_IN_A_STAGE = (Task.APPROVAL, Task.TURNS, Task.SOAK)
_BAR = 20


@workflow.defn(name=ROLLOUT_WORKFLOW)
class RolloutWorkflow:
    @workflow.init
    def __init__(self, template: Subject) -> None:
        self._template = template
        self._view = RolloutView(Task.BEGIN)
        self._step = "Starting"
        self._signalled = False

    @workflow.run
    async def run(self, template: Subject) -> str:
        await self._if_due(Task.BEGIN, "Record the revision")
        await self._if_due(
            Task.PREFLIGHT, "Preflight: dry-run revision {revision} for every instance"
        )
        while self._view.task in _IN_A_STAGE and not steps.history_is_long():
            await self._if_due(Task.APPROVAL, "Wait for approval at stage {stage}")
            await self._if_due(Task.TURNS, "Stage {stage}: roll out revision {revision}")
            await self._if_due(Task.SOAK, "Soak stage {stage}")
        if self._view.revision == self._view.stable_revision:
            await self._if_due(Task.SETTLE, "Bring all that are left to revision {revision}")
        else:
            await self._if_due(Task.SETTLE, "Roll back to revision {stable_revision}")

        if self._signalled and self._view.task == Task.NONE:  # An edit may have come last thing.
            self._view = RolloutView(Task.BEGIN)
            await self._if_due(Task.BEGIN, "Look for a newer revision")
        if self._view.task != Task.NONE or self._signalled:
            workflow.continue_as_new(template)
        return self._view.phase

    @workflow.signal(name=LOOK_AGAIN)
    def look_again(self, signal: Signal) -> None:
        self._signalled = True

    @workflow.signal(name=SHOW)
    def show(self, view: RolloutView) -> None:
        workflow.set_current_details(_details(view))

    @workflow.query(name=CURRENT_STEP)
    def current_step(self) -> str:
        return self._step

    async def _if_due(self, task: Task, summary: str) -> None:
        view = self._view
        if view.task != task:
            return
        self._step = summary.format(
            revision=view.revision, stable_revision=view.stable_revision, stage=view.stage
        )
        # The step reads the Template first, which answers every signal so far.
        self._signalled = False
        self._view = await steps.run_until_done(ROLLOUT_STEPS[task], self._template, self._step)
        if self._view.phase:
            self.show(self._view)


def _details(view: RolloutView) -> str:
    stage = f", at stage **{view.stage}**" if view.stage else ""
    parts = [
        f"**{view.phase}**{stage}. Revision {view.revision}; {view.stable_revision} is stable.",
        as_text(view.message),
        "\n".join(
            f"- `{_bar(done, total)}` {done} of {total} in {name}"
            for name, done, total in view.stages
        ),
    ]
    if view.failures:
        lines = (f"- {as_text(instance)} {as_text(cause)}" for instance, cause in view.failures)
        parts += ["**Failed:**", "\n".join(lines)]
    return "\n\n".join(filter(None, parts))


def _bar(done: int, total: int) -> str:
    return ("█" * (done * _BAR // max(total, 1))).ljust(_BAR, "░")
