"""The operator's flags. Each is also a TEMPLATE_OPERATOR_* variable."""

import os
import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from rendering.allowed_urls import ANY_WITH_TLS, AllowedUrls
from template_operator.errors import CommandError


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class LogFormat(StrEnum):
    JSON = "json"
    TEXT = "text"


def flag(name: str, text: str, **options: Any) -> Any:
    variable = f"TEMPLATE_OPERATOR_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", envvar=variable, help=text, **options)


def _checked_amount(text: str | None) -> str | None:
    if text and not re.fullmatch(r"[0-9]{1,9}|(100|[1-9]?[0-9])%", text):
        raise typer.BadParameter("must be a number or a percentage, such as 10 or 25%")
    return text


def _checked_urls(text: str) -> str:
    try:
        AllowedUrls.parse(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    return text


def _checked_size(text: str | None) -> str | None:
    try:
        bytes_in(text)
    except (ValueError, ArithmeticError):
        raise typer.BadParameter("must be a size, such as 2Gi or 1500M") from None
    return text


def bytes_in(size: str | None) -> int | None:
    if not size:
        return None
    from kubernetes.utils.quantity import parse_quantity  # The package takes long to import.

    if (number := int(parse_quantity(size))) <= 0:
        raise ValueError(size)
    return number


def amount_of(text: str | None) -> int | str | None:
    return int(text) if text and text.isdecimal() else text or None


Kubeconfig = Annotated[
    str | None,
    flag(
        "kubeconfig",
        "The kubeconfig. Default: kubectl's, or else the pod's account.",
        metavar="FILE",
    ),
]
Context = Annotated[str | None, flag("context", "The kubeconfig's context.", metavar="NAME")]
TaskQueue = Annotated[
    str, flag("task-queue", "Temporal's task queue. Give each cluster its own.", metavar="NAME")
]
TrustedNamespaces = Annotated[
    str | None,
    flag(
        "trusted-namespaces",
        "Namespaces whose Templates may write, and whose instances may read, anywhere."
        " Comma-separated, or * for all. Default: the operator's own.",
        metavar="LIST",
    ),
]
AdoptExisting = Annotated[
    bool, flag("adopt-existing", "Take over any unmanaged object that a render names.")
]
PruneLimit = Annotated[
    str | None,
    flag(
        "prune-limit",
        "The default of sync.pruneLimit, as a number or a percentage.",
        metavar="N",
        callback=_checked_amount,
    ),
]
ChartRepositories = Annotated[
    str,
    flag(
        "chart-repositories",
        "The URL prefixes that untrusted Templates may call, comma-separated.",
        metavar="LIST",
        callback=_checked_urls,
    ),
]
DEFAULT_CHART_REPOSITORIES = ",".join(ANY_WITH_TLS.prefixes)
TemporalUiUrl = Annotated[
    str | None, flag("temporal-ui-url", "Where links to workflows point.", metavar="URL")
]

DEFAULT_TASK_QUEUE = "template-operator"


@dataclass(frozen=True)
class Settings:
    kubeconfig: Kubeconfig = None
    context: Context = None
    namespace: Annotated[
        str | None,
        flag(
            "namespace",
            "Keep the Lease, saved renders and revisions here. Default: the pod's or context's.",
            metavar="NAME",
        ),
    ] = None
    trusted_namespaces: TrustedNamespaces = None
    adopt_existing: AdoptExisting = False
    task_queue: TaskQueue = DEFAULT_TASK_QUEUE
    state_dir: Annotated[
        Path | None,
        flag(
            "state-dir",
            "Keep pulled charts and embedded Temporal's database here."
            " Default: ~/.local/state/template-operator/operator.",
            metavar="DIR",
        ),
    ] = None
    http_address: Annotated[
        str | None,
        flag(
            "http-address",
            "Serve /healthz, /readyz and /metrics here. An empty host means every address.",
            metavar="HOST:PORT",
        ),
    ] = None
    sdk_metrics_address: Annotated[
        str | None,
        flag("sdk-metrics-address", "Serve the Temporal SDK's metrics here.", metavar="IP:PORT"),
    ] = None
    temporal_ui_url: TemporalUiUrl = None
    temporal_port: Annotated[
        int | None,
        flag(
            "temporal-port",
            "The loopback port of embedded Temporal's API. Default: a free one.",
            min=1,
            max=65535,
        ),
    ] = None
    temporal_ui_port: Annotated[
        int | None,
        flag(
            "temporal-ui-port",
            "The loopback port of embedded Temporal's UI. Default: a free one.",
            min=1,
            max=65535,
        ),
    ] = None
    sweep_interval: Annotated[
        float,
        flag(
            "sweep-interval",
            "Look for ended and stranded workflows this often.",
            min=1,
            metavar="SECONDS",
        ),
    ] = 60
    concurrency: Annotated[
        int, flag("concurrency", "How many instances a worker handles at once.", min=2, metavar="N")
    ] = 16
    bulk_concurrency: Annotated[
        int,
        flag(
            "bulk-concurrency",
            "How many instances are handled at once after a start, a resync or a change to many."
            " Above 4, urgent changes get more room too.",
            min=1,
            metavar="N",
        ),
    ] = 3
    log_level: Annotated[
        LogLevel, flag("log-level", "Log from debug, info, warning or error up.")
    ] = LogLevel.INFO
    log_format: Annotated[LogFormat, flag("log-format", "Log as json or text.")] = LogFormat.JSON
    prune_limit: PruneLimit = None
    resync_interval: Annotated[
        float,
        flag(
            "resync-interval",
            "Give even unchanged instances a pass this often, or never if 0.",
            min=0,
            metavar="SECONDS",
        ),
    ] = 36000
    memory_limit: Annotated[
        str | None,
        flag(
            "memory-limit",
            "The memory for a worker and its renders, as in 2Gi. Default: the container's limit.",
            metavar="SIZE",
            callback=_checked_size,
        ),
    ] = None
    chart_repositories: ChartRepositories = DEFAULT_CHART_REPOSITORIES


def state_dir_of(settings: Settings) -> Path:
    home = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state")
    return (settings.state_dir or home / "template-operator" / "operator").expanduser()


def trusted_set(listed: str | None, own_namespace: str) -> frozenset[str]:
    if listed is None:
        return frozenset({own_namespace})
    return frozenset(filter(None, map(str.strip, listed.split(","))))


def split_address(address: str, flag_name: str) -> tuple[str, int]:
    """An empty host, as in `:8080`, stands for every address of both IP families."""
    host, colon, port = address.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise CommandError(
            f"{flag_name} must be HOST:PORT, such as 127.0.0.1:8080 or :8080; got {address!r}"
        )
    return host.strip("[]"), int(port)
