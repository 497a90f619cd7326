"""`template-operator reconcile`, `suspend`, `resume` and `approve-prune`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from template_operator.commands.options import (
    DEFAULT_TIMEOUT,
    AllInstances,
    AllNamespaces,
    InstanceNames,
    Namespace,
    OfSet,
    OfTemplate,
    Selector,
    Timeout,
)
from template_operator.settings import Context, Kubeconfig

if TYPE_CHECKING:
    from template_operator.inspection.fleet import Choice


def reconcile(
    names: InstanceNames = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    everything: AllInstances = False,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    template: OfTemplate = None,
    the_set: OfSet = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait until the passes end, and print each result.")
    ] = False,
    timeout: Timeout = None,
) -> None:
    """Render and apply again now. Generated values stay, and nothing is unfrozen or resumed."""
    import asyncio

    from template_operator.durations import timeout_seconds
    from template_operator.inspection.instances import Scope
    from template_operator.inspection.reconciling import reconcile_and_wait, request_patch

    choice = _choice(names, everything, all_namespaces, selector, template, the_set)
    if not wait and timeout is None:
        _edit(choice, namespace, kubeconfig, context, request_patch(), "reconcile requested")
        return
    seconds = timeout_seconds(DEFAULT_TIMEOUT if timeout is None else timeout)
    if not asyncio.run(reconcile_and_wait(Scope(kubeconfig, context, namespace), choice, seconds)):
        raise typer.Exit(1)


def suspend(
    names: InstanceNames = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    everything: AllInstances = False,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    template: OfTemplate = None,
    the_set: OfSet = None,
) -> None:
    """Stop applying and pruning. Outputs and deletion still work."""
    choice = _choice(names, everything, all_namespaces, selector, template, the_set)
    _edit(choice, namespace, kubeconfig, context, {"spec": {"suspend": True}}, "suspended")


def resume(
    names: InstanceNames = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    everything: AllInstances = False,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    template: OfTemplate = None,
    the_set: OfSet = None,
) -> None:
    """Undo suspend, and apply the changes made meanwhile."""
    choice = _choice(names, everything, all_namespaces, selector, template, the_set)
    _edit(choice, namespace, kubeconfig, context, {"spec": {"suspend": None}}, "resumed")


def approve_prune(
    names: InstanceNames = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    everything: AllInstances = False,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    template: OfTemplate = None,
    the_set: OfSet = None,
) -> None:
    """Show the held orphans, and approve deleting exactly those.

    For set/NAME, these are the instances that are leaving the set.
    """
    import asyncio

    from template_operator.inspection.approvals import approve_held, approve_removals
    from template_operator.inspection.instances import Scope
    from template_operator.inspection.names import SET

    scope = Scope(kubeconfig, context, namespace)
    has_selector = everything or all_namespaces or selector or template or the_set
    if names and len(names) == 1 and SET.is_named_in(names[0]) and not has_selector:
        return asyncio.run(approve_removals(scope, names[0]))
    choice = _choice(names, everything, all_namespaces, selector, template, the_set)
    return asyncio.run(approve_held(scope, choice))


def _choice(
    names: list[str] | None,
    everything: bool,
    all_namespaces: bool,
    selector: str | None,
    template: str | None,
    the_set: str | None,
) -> "Choice":
    from template_operator.inspection.fleet import Choice

    selects = everything or (selector, template, the_set) != (None, None, None)
    if names and (selects or all_namespaces):
        raise typer.BadParameter("names go with none of --all, -A, -l, --template and --set")
    if not names and not selects:
        raise typer.BadParameter("name some instances, or pass --all, -l, --template or --set")
    # An unset variable in a script must not select the whole fleet.
    if selector is not None and not selector.strip():
        raise typer.BadParameter("it is empty; for every instance, pass --all", param_hint="-l")
    return Choice.of(names or [], all_namespaces, selector, template, the_set)


def _edit(
    choice: "Choice",
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
    patch: dict[str, Any],
    done: str,
) -> None:
    import asyncio

    from template_operator.inspection.edits import edit_chosen
    from template_operator.inspection.instances import Scope

    asyncio.run(edit_chosen(Scope(kubeconfig, context, namespace), choice, patch, done))
