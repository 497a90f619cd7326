"""Gives the local operator the role that the Helm chart gives it, instead of every right."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from template_operator.errors import CommandError
from template_operator.stack.local import (
    ADMIN_BINDING,
    OPERATOR_ACCOUNT,
    OPERATOR_NAMESPACE,
    LocalStack,
)
from template_operator.tenant_role import DEFAULT_BINDINGS
from template_operator.tools import program

# A wheel has a copy of the chart in this package. A checkout has the original.
_PACKAGED = Path(__file__).with_name("chart")
_IN_CHECKOUT = Path(__file__).parents[2] / "deploy" / "chart"
# The role must be made, and be bound to the account that the stack has a token for.
_FIXED_VALUES = (
    "image.repository=unused",
    "rbac.create=true",
    "serviceAccount.create=false",
    f"serviceAccount.name={OPERATOR_ACCOUNT}",
)


def use_chart_role(stack: LocalStack, values: Sequence[Path] = ()) -> None:
    """Holds until the stack starts again. `values` are files of the chart's values."""
    stack.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=_rendered(values))
    stack.kubectl(
        "delete", "clusterrolebinding", ADMIN_BINDING, *DEFAULT_BINDINGS, "--ignore-not-found"
    )


def _rendered(values: Sequence[Path]) -> str:
    chart = _PACKAGED if _PACKAGED.is_dir() else _IN_CHECKOUT
    command = [
        *(str(program("helm3")), "template", OPERATOR_ACCOUNT, str(chart)),
        f"--namespace={OPERATOR_NAMESPACE}",
        "--show-only=templates/rbac.yaml",
        *(f"--values={path}" for path in values),
        *(f"--set={value}" for value in _FIXED_VALUES),
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise CommandError(f"can't render the chart's role: {result.stderr.strip()}")
    return result.stdout
