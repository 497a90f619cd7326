"""Temporal's single-process server on SQLite, tuned for many short workflow steps."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from template_operator.stack import files
from template_operator.stack.loopback import HOST, answers, free_port, require_free
from template_operator.stack.process import Process
from template_operator.tools import program
from workflows.attribute_names import ATTRIBUTE_NAMES

NAMESPACE = "default"

_UNTHROTTLED = 100_000
_DYNAMIC_CONFIG: dict[str, object] = {
    # As shipped, each queue is read 20 times a second, which adds 50 ms to every step.
    "history.transferProcessorMaxPollRPS": 1000,
    "history.timerProcessorMaxPollRPS": 1000,
    "system.enableActivityEagerExecution": True,
    # With several partitions, tasks wait to be forwarded to the one that has a poller.
    "matching.numTaskqueueReadPartitions": 1,
    "matching.numTaskqueueWritePartitions": 1,
    # As shipped, every request reads the search attributes from the database.
    "system.forceSearchAttributesCacheRefreshOnRead": False,
    # These limits shield tenants from each other. This server has one.
    "frontend.rps": _UNTHROTTLED,
    "frontend.namespaceRPS": _UNTHROTTLED,
    "frontend.namespaceRPS.visibility": _UNTHROTTLED,
    "frontend.persistenceMaxQPS": _UNTHROTTLED,
    "history.rps": _UNTHROTTLED,
    "history.persistenceMaxQPS": _UNTHROTTLED,
    "matching.rps": _UNTHROTTLED,
    "matching.persistenceMaxQPS": _UNTHROTTLED,
    "admin.matchingNamespaceToPartitionDispatchRate": _UNTHROTTLED,
    "admin.matchingNamespaceTaskqueueToPartitionDispatchRate": _UNTHROTTLED,
    "history.workflowIdReuseMinimalInterval": "0s",
    "history.hostLevelCacheMaxSize": 16_384,
    # No calls home.
    "frontend.enableServerVersionCheck": False,
}
_SQLITE_PRAGMAS = ("journal_mode=WAL", "synchronous=NORMAL")
_DATABASE = "temporal.db"
_INITIALISING = "temporal.initialising"


class TemporalServer:
    """Keeps `temporal.*` files in `state_dir`. A port left out is a free one, kept for restarts."""

    def __init__(
        self, state_dir: Path, port: int | None = None, ui_port: int | None = None
    ) -> None:
        self.state_dir = Path(state_dir).absolute()
        self.port = port or free_port()
        self.ui_port = ui_port or free_port()
        self.process = Process("Temporal", self.state_dir / "temporal.log")
        self._lock: TextIO | None = None

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    @property
    def ui_url(self) -> str:
        return f"http://{HOST}:{self.ui_port}"

    @property
    def running(self) -> bool:
        return self.process.running

    def start(self, search_attributes: Sequence[str] = ATTRIBUTE_NAMES) -> None:
        """Returns once the namespace `default` and the UI answer.

        If the watcher has to add the search attributes, the first instances wait for them.
        """
        if self.running:
            return
        self._lock = self._lock or files.lock(self.state_dir / "temporal.lock", "another Temporal")
        try:
            self._launch(search_attributes)
        except BaseException:
            self.stop(grace=0)
            raise

    def stop(self, grace: float = 3.0) -> None:
        """Every acknowledged write is in the database, so long polls are not waited for."""
        self.process.stop(grace)
        if self._lock:
            self._lock.close()
            self._lock = None

    def wipe(self) -> None:
        """Deletes the database. The server must be stopped."""
        for path in self.state_dir.glob(f"{_DATABASE}*"):
            path.unlink()

    def _launch(self, search_attributes: Sequence[str]) -> None:
        require_free(self.port, "Temporal")
        require_free(self.ui_port, "Temporal's UI")
        # Temporal never completes a schema whose creation was interrupted.
        initialising = self.state_dir / _INITIALISING
        if initialising.exists() or not (self.state_dir / _DATABASE).exists():
            initialising.touch()
            self.wipe()
        # Temporal needs both to start under a UID that /etc/passwd lacks, as in a container.
        user = {"USER": "template-operator", "HOME": str(self.state_dir)}
        self.process.start(self._command(search_attributes), user | without_temporal_settings())
        self.process.wait_until(lambda: answers(self.ui_port, f"/api/v1/namespaces/{NAMESPACE}"))
        initialising.unlink(missing_ok=True)

    def _command(self, search_attributes: Sequence[str]) -> list[str | Path]:
        return [
            program("temporal"),
            "server",
            "start-dev",
            "--disable-config-file",
            f"--ip={HOST}",
            f"--port={self.port}",
            f"--ui-port={self.ui_port}",
            f"--db-filename={self.state_dir / _DATABASE}",
            "--log-level=error",
            *(f"--search-attribute={name}=Keyword" for name in search_attributes),
            *(f"--sqlite-pragma={pragma}" for pragma in _SQLITE_PRAGMAS),
            *(
                f"--dynamic-config-value={key}={json.dumps(value)}"
                for key, value in _DYNAMIC_CONFIG.items()
            ),
        ]


def without_temporal_settings() -> dict[str, str]:
    """Our environment, less what the user has set up for some other Temporal."""
    kept = {key: value for key, value in os.environ.items() if not key.startswith("TEMPORAL_")}
    return kept | {"TEMPORAL_CONFIG_FILE": os.devnull}
