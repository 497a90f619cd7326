"""`template-operator status` and `stuck`."""

from template_operator import terminal
from template_operator.commands.options import (
    AllNamespaces,
    Format,
    InstanceOrTemplate,
    Namespace,
    Output,
)
from template_operator.settings import Context, Kubeconfig, TemporalUiUrl


def status(
    name: InstanceOrTemplate,
    namespace: Namespace = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    temporal_ui_url: TemporalUiUrl = None,
) -> None:
    """Explain one instance, or sum up the instances of tpl/NAME or set/NAME.

    For an instance it shows the problem, conditions, parameters, objects and outputs. With
    TEMPORAL_ADDRESS set, it adds the workflow's step, attempt and next retry, or warns if Temporal
    does not answer.
    """
    import asyncio

    from activities.runtime.contracts.workflow_ids import instance_workflow_id
    from template_operator.inspection import fleet_report, instances, set_report, status_report
    from template_operator.inspection.names import SET, TEMPLATE
    from template_operator.inspection.progress import progress_of

    scope = instances.Scope(kubeconfig, context, namespace)
    if SET.is_named_in(name):
        the_set = asyncio.run(set_report.read(scope, name))
        as_json, lines = set_report.as_json(the_set), set_report.as_lines(the_set)
    elif TEMPLATE.is_named_in(name):
        fleet = asyncio.run(fleet_report.read_fleet(scope, name))
        as_json, lines = fleet_report.as_json(fleet), fleet_report.as_lines(fleet)
    else:
        instance = asyncio.run(instances.read_one(scope, name))
        ids = [instance_workflow_id(instance.subject)]
        [progress] = asyncio.run(progress_of(ids, temporal_ui_url, ask_workers=True))
        as_json = status_report.as_json(instance, progress)
        lines = status_report.as_lines(instance, progress)
    if output is Format.JSON:
        terminal.show_json(as_json)
    else:
        terminal.show(lines)


def stuck(
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    temporal_ui_url: TemporalUiUrl = None,
) -> None:
    """List all that is wrong or waits for someone, by cause, each with the next step.

    With -A and the right to list Leases, it checks that a watcher is active and reaches Temporal.
    With TEMPORAL_ADDRESS set, it adds attempts, retries and why a change is unhandled. It exits
    with 0 whatever it finds.
    """
    import asyncio

    from template_operator.inspection import instances, stuck_report
    from template_operator.inspection.operator_health import operator_trouble
    from template_operator.inspection.progress import Progress, diagnoses, progress_of
    from template_operator.inspection.stuck import find_stuck

    scope = instances.Scope(kubeconfig, context, namespace)
    listing = asyncio.run(instances.read_all(scope, all_namespaces))
    diagnosed = asyncio.run(diagnoses(listing.instances))
    found, searched = find_stuck(listing, diagnosed), listing.namespace
    ids = [each.workflow_id for each in found]
    progresses = asyncio.run(progress_of(ids, temporal_ui_url, offline=diagnosed is None))
    # The operator comes first, since while it is down the rest may be out of date.
    own = asyncio.run(operator_trouble(scope)) if all_namespaces else []
    blocked = [*((each, Progress("")) for each in own), *zip(found, progresses, strict=True)]
    if output is Format.JSON:
        terminal.show_json(stuck_report.as_json(blocked))
    elif blocked:
        terminal.show(stuck_report.as_lines(blocked, with_namespace=all_namespaces))
    else:
        where = f"namespace {searched}" if searched else "any namespace"
        terminal.tell(f"Nothing is stuck in {where}.")
