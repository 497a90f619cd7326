"""`template-operator replay`."""

import typer

from template_operator import terminal
from template_operator.commands.options import Format, Output
from template_operator.settings import DEFAULT_TASK_QUEUE, TaskQueue


def replay(task_queue: TaskQueue = DEFAULT_TASK_QUEUE, output: Output = Format.TEXT) -> None:
    """Check that this build can take over the running workflows.

    It needs TEMPORAL_ADDRESS and no cluster, and changes nothing. It names the workflows that fail
    to replay, and then exits with 1.
    """
    import asyncio

    from template_operator.inspection.replaying import replay_running

    results, replaced = asyncio.run(replay_running(task_queue))
    failures = {workflow: error for workflow, error in results.items() if error is not None}
    if output is Format.JSON:
        listed = [{"workflowID": key, "error": error} for key, error in failures.items()]
        terminal.show_json(
            {"replayed": len(results), "failures": listed}
            | ({"replaced": replaced} if replaced else {})
        )
    elif results:
        terminal.show(
            f"{workflow}: will be replaced, and goes on from there" for workflow in replaced
        )
        terminal.show(f"{workflow}: {error}" for workflow, error in failures.items())
        terminal.show([f"{terminal.counted(len(results), 'workflow')}, {len(failures)} failed"])
    if not results:
        terminal.tell(f"No running workflows found on task queue {task_queue}.")
    if failures:
        raise typer.Exit(1)
