"""The operator as a child process, as `dev`, `demo` and the tests run it."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from template_operator.stack.local import LocalStack
from template_operator.stack.loopback import HOST, answers, free_port
from template_operator.stack.process import Process
from template_operator.stack.temporal import without_temporal_settings

# -P keeps a `crds` or `kube` folder in the working directory from shadowing our packages.
PROGRAM = (sys.executable, "-P", "-m", "template_operator")


class OperatorProcess:
    """Runs as the operator's ServiceAccount, with its health endpoints on a free port."""

    def __init__(self, stack: LocalStack, name: str = "operator") -> None:
        self.http_port = free_port()
        self.process = Process(f"the {name}", stack.state_dir / "logs" / f"{name}.log")
        self._stack = stack
        self._state_dir = stack.state_dir / name

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.http_port}"

    @property
    def log(self) -> Path:
        return self.process.log

    @property
    def ready(self) -> bool:
        return answers(self.http_port, "/readyz")

    def launch(self, arguments: Sequence[str], env: Mapping[str, str | None] | None = None) -> None:
        """Does not wait. A None in `env` unsets the variable."""
        merged = {
            **without_temporal_settings(),
            **self._stack.operator_env,
            "TEMPLATE_OPERATOR_HTTP_ADDRESS": f"{HOST}:{self.http_port}",
            "TEMPLATE_OPERATOR_STATE_DIR": str(self._state_dir),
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
