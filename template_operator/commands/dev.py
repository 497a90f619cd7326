"""`template-operator dev`: a local cluster to try Templates on."""

import os
import shlex
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from template_operator.stack.local import LocalStack
    from template_operator.stack.operator import OperatorProcess

_CHECK_INTERVAL = 0.5
# The stack has values of its own for these, which give way to the user's.
_CHOICES = ("TEMPLATE_OPERATOR_STATE_DIR", "TEMPLATE_OPERATOR_TEMPORAL_UI_URL")
_SIMULATION = """

The node is simulated, and nothing really runs. Pods are reported Ready, Jobs succeed, claims are
bound and LoadBalancers get an address. An image with "broken" in its name crashes, and one with
"slow" stays Pending."""


def dev(
    state_dir: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Keep the data here between runs.",
            show_default="~/.local/state/template-operator/dev",
        ),
    ] = None,
    no_operator: Annotated[
        bool, typer.Option("--no-operator", help="Leave the operator out, to run it yourself.")
    ] = False,
    simulate_nodes: Annotated[
        bool,
        typer.Option(
            "--simulate-nodes",
            help="Pretend that Pods run, claims bind and LoadBalancers get addresses.",
        ),
    ] = False,
    chart_role: Annotated[
        bool,
        typer.Option(
            "--chart-role", help="Give the operator the Helm chart's role, not every right."
        ),
    ] = False,
    chart_values: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="Use these chart values for the role. Implies --chart-role. Repeatable.",
        ),
    ] = None,
) -> None:
    """Run a local control plane, Temporal and the operator, until Ctrl-C.

    Pods stay Pending unless you simulate nodes. TEMPLATE_OPERATOR_* variables reach the operator,
    except those that choose a cluster.
    """
    from template_operator.stack.signals import interruptible

    state_dir = (state_dir or _default_state_dir()).expanduser()
    role_values = chart_values or ([] if chart_role else None)
    with interruptible(), suppress(KeyboardInterrupt):
        _serve(state_dir, role_values, with_operator=not no_operator, with_nodes=simulate_nodes)
    _say(f"Stopped. The state stays in {state_dir}.")


def _serve(
    state_dir: Path, role_values: list[Path] | None, with_operator: bool, with_nodes: bool
) -> None:
    """Without `role_values`, the operator keeps every right."""
    from template_operator.stack.chart_role import use_chart_role
    from template_operator.stack.files import write_private
    from template_operator.stack.local import LocalStack
    from template_operator.stack.nodes import SimulatedNodes

    http_address = _chosen_http_address() if with_operator else None
    with LocalStack(state_dir, progress=_say) as stack, ExitStack() as cleanup:
        checks = [stack.check]
        if role_values is not None:
            _say("Giving the operator the chart's role")
            use_chart_role(stack, role_values)
        if with_nodes:
            _say("Starting the workload controllers and a simulated node")
            checks.append(cleanup.enter_context(SimulatedNodes(stack)).check)
        if with_operator:
            _say("Starting the operator")
            operator = _operator(stack, http_address)
            cleanup.callback(operator.stop)
            operator.launch(
                ["run"], {name: os.environ[name] for name in _CHOICES if os.environ.get(name)}
            )
            operator.wait_ready()
            checks.append(operator.process.check)
        cleanup.callback(stack.env_file.unlink, missing_ok=True)
        write_private(stack.env_file, _exports(stack))
        print(_summary(stack, with_operator) + (_SIMULATION if with_nodes else ""), flush=True)
        while True:
            time.sleep(_CHECK_INTERVAL)
            for check in checks:
                check()


def _chosen_http_address() -> str | None:
    from template_operator.stack.loopback import require_free
    from template_operator.stack.operator import HTTP_ADDRESS, reachable_at

    if address := os.environ.get(HTTP_ADDRESS):
        host, port = reachable_at(address)
        require_free(port, HTTP_ADDRESS, host)
    return address


def _operator(stack: "LocalStack", http_address: str | None) -> "OperatorProcess":
    from template_operator.stack import state
    from template_operator.stack.loopback import HOST
    from template_operator.stack.operator import OperatorProcess

    address = http_address or f"{HOST}:{state.ports(stack.state_dir, 'operator')[0]}"
    operator = OperatorProcess(stack, http_address=address)
    operator.process.rotate_log()  # Its first line must tell this run's address.
    return operator


def _default_state_dir() -> Path:
    base = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(base) / "template-operator" / "dev"


def _exports(stack: "LocalStack") -> str:
    values = {name: shlex.quote(value) for name, value in stack.env.items()}
    values["PATH"] = f'{shlex.quote(str(stack.bin_dir))}:"$PATH"'
    return "".join(f"export {name}={value}\n" for name, value in values.items())


def _summary(stack: "LocalStack", with_operator: bool) -> str:
    run = f"KUBECONFIG={shlex.quote(str(stack.operator_kubeconfig))} template-operator run"
    lines = [
        "",
        "Ready. In another shell:",
        "",
        f"  . {shlex.quote(str(stack.env_file))}",
        *([] if with_operator else [f"  {run} &"]),
        "  kubectl get templateinstances -A",
        "",
        f"Temporal's UI: {stack.temporal.ui_url}",
        f"Logs:          {stack.state_dir / 'logs'}",
        "Ctrl-C stops everything.",
    ]
    return "\n".join(lines)


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
