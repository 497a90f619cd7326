"""`template-operator run`, `watcher` and `worker`, which share their flags."""

import inspect
from collections.abc import Callable
from typing import Any

from template_operator.settings import Settings

_TEMPORAL = """

    Temporal is set by TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE, TEMPORAL_API_KEY and TEMPORAL_TLS*.
    """


def _command(name: str, text: str, *, watches: bool, works: bool) -> Callable[..., None]:
    def command(**flags: Any) -> None:
        from template_operator.service import serve

        serve(Settings(**flags), watches=watches, works=works)

    command.__name__, command.__doc__ = name, text + _TEMPORAL
    command.__annotations__ = Settings.__annotations__
    command.__dict__["__signature__"] = inspect.signature(Settings)
    return command


run = _command(
    "run",
    "Run the watcher and the worker, with an embedded Temporal if no other is set.",
    watches=True,
    works=True,
)
watcher = _command(
    "watcher",
    "Turn Kubernetes events into signals. Only one watcher is active at a time.",
    watches=True,
    works=False,
)
worker = _command(
    "worker",
    "Run workflows and their steps. Several workers share the work.",
    watches=False,
    works=True,
)
