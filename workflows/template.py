"""The life of one Template: checked on every change, and held while instances use it."""

from contextlib import suppress

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from activities.runtime.contracts.instances import CHECK_TEMPLATE, TemplateVerdict
    from crds.refs import Subject
    from workflows import steps
    from workflows.schedule import RETRY
    from workflows.signals import CURRENT_STEP, LOOK_AGAIN, Signal

TEMPLATE_WORKFLOW = "Template"


@workflow.defn(name=TEMPLATE_WORKFLOW)
class TemplateWorkflow:
    def __init__(self) -> None:
        self._signalled = False
        self._step = "Starting"

    @workflow.run
    async def run(self, subject: Subject) -> None:
        retries = 0
        # A new run begins with a check, which answers any signal that the last one left.
        while not steps.history_is_long():
            self._signalled, self._step = False, "Check the Template"
            verdict = TemplateVerdict.RETRY
            with suppress(steps.StepFailed):
                verdict = await steps.run_patiently(CHECK_TEMPLATE, subject, self._step)
            if verdict == TemplateVerdict.GONE:
                return
            retries = retries + 1 if verdict == TemplateVerdict.RETRY else 0
            self._step = "Waiting to retry" if retries else "Waiting for changes"
            with suppress(TimeoutError):
                timeout = RETRY.delay(retries) if retries else None
                await workflow.wait_condition(lambda: self._signalled, timeout=timeout)
        workflow.continue_as_new(subject)

    @workflow.signal(name=LOOK_AGAIN)
    def look_again(self, signal: Signal) -> None:
        self._signalled = True

    @workflow.query(name=CURRENT_STEP)
    def current_step(self) -> str:
        return self._step
