"""The operator as a child process, as `dev`, `demo` and the tests run it."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from rendering.allowed_urls import LOOPBACK
from template_operator.errors import CommandError
from template_operator.settings import DEFAULT_CHART_REPOSITORIES, split_address
from template_operator.stack.local import LocalStack
from template_operator.stack.loopback import HOST, answers, free_port
from template_operator.stack.process import Process
from template_operator.stack.temporal import without_temporal_settings

# -P keeps a `crds` or `kube` folder in the working directory from shadowing our packages.
PROGRAM = (sys.executable, "-P", "-m", "template_operator")
HTTP_ADDRESS = "TEMPLATE_OPERATOR_HTTP_ADDRESS"

_REPOSITORIES = "TEMPLATE_OPERATOR_CHART_REPOSITORIES"
_WILDCARDS = {"": HOST, "0.0.0.0": HOST, "::": "::1"}


def reachable_at(http_address: str) -> tuple[str, int]:
    """Where an operator with that address answers a probe."""
    host, port = split_address(http_address, HTTP_ADDRESS)
    if port == 0:
        raise CommandError(f"{HTTP_ADDRESS} needs a port other than 0. Unset it for a free one.")
    return _WILDCARDS.get(host, host), port


class OperatorProcess:
    """Runs as the operator's ServiceAccount, with its health endpoints on a free port.

    `http_address` puts them elsewhere.
    """

    def __init__(
        self, stack: LocalStack, name: str = "operator", http_address: str | None = None
    ) -> None:
        self._http_address = http_address
        self._host, self.http_port = (
            reachable_at(http_address) if http_address else (HOST, free_port())
        )
        self.process = Process(f"the {name}", stack.state_dir / "logs" / f"{name}.log")
        self._stack = stack
        self._state_dir = stack.state_dir / name

    @property
    def url(self) -> str:
        host = f"[{self._host}]" if ":" in self._host else self._host
        return f"http://{host}:{self.http_port}"

    @property
    def log(self) -> Path:
        return self.process.log

    @property
    def ready(self) -> bool:
        return answers(self.http_port, "/readyz", host=self._host)

    def launch(self, arguments: Sequence[str], env: Mapping[str, str | None] | None = None) -> None:
        """Does not wait. A None in `env` unsets the variable."""
        merged = {
            **without_temporal_settings(),
            **self._stack.operator_env,
            # These beat KUBECONFIG, and would turn the operator on some other cluster.
            "TEMPLATE_OPERATOR_KUBECONFIG": None,
            "TEMPLATE_OPERATOR_CONTEXT": None,
            HTTP_ADDRESS: self._http_address or f"{HOST}:{self.http_port}",
            "TEMPLATE_OPERATOR_STATE_DIR": str(self._state_dir),
            _REPOSITORIES: ",".join(
                [os.environ.get(_REPOSITORIES, DEFAULT_CHART_REPOSITORIES), *LOOPBACK]
            ),
            **(env or {}),
        }
        self.process.start(
            [*PROGRAM, *arguments],
            {key: value for key, value in merged.items() if value is not None},
        )

    def wait_ready(self) -> None:
        self.process.wait_until(lambda: self.ready)

    def stop(self) -> None:
        self.process.stop(grace=20)
