"""Posts one notice of a rollout to one webhook, and tries again for about an hour."""

from dataclasses import replace

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from activities.runtime.contracts.rollouts import NOTIFICATION_WORKFLOW, NOTIFY, Notification
    from workflows import steps
    from workflows.schedule import Backoff

_RETRY = Backoff(1, 300)
_ATTEMPTS = 20


@workflow.defn(name=NOTIFICATION_WORKFLOW)
class NotificationWorkflow:
    @workflow.run
    async def run(self, notification: Notification) -> str:
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                request = replace(notification, attempt=attempt)
                trouble = await steps.run_patiently(NOTIFY, request, "Post it")
            except steps.StepFailed as failure:
                trouble = str(failure)
            if not trouble:
                return "Posted"
            await workflow.sleep(_RETRY.delay(attempt - 1), summary=trouble[:200])
        return f"Given up: {trouble}"
