"""Names from the cluster for Tab. Whatever goes wrong, there are just none."""

import os
from contextlib import redirect_stderr, suppress
from pathlib import Path

import typer

from crds.names import API_VERSION, INSTANCE_KIND, SET_KIND, TEMPLATE_KIND
from template_operator.inspection.names import SET, TEMPLATE

_PATIENCE_SECONDS = 2


def namespaces(ctx: typer.Context) -> list[str]:
    return [name for _, name in _places(ctx, "v1", "Namespace", everywhere=True)]


def instances(ctx: typer.Context, incomplete: str) -> list[str]:
    given = ctx.params.get("names") or ()
    return [name for name in _names(ctx, INSTANCE_KIND, incomplete) if name not in given]


def templates(ctx: typer.Context, incomplete: str) -> list[str]:
    return _names(ctx, TEMPLATE_KIND, incomplete)


def templates_anywhere(ctx: typer.Context, incomplete: str) -> list[str]:
    return _anywhere(ctx, TEMPLATE_KIND, incomplete)


def sets_anywhere(ctx: typer.Context, incomplete: str) -> list[str]:
    return _anywhere(ctx, SET_KIND, incomplete)


def _anywhere(ctx: typer.Context, kind: str, incomplete: str) -> list[str]:
    """An instance's Template or set is often in another namespace."""
    places = _places(ctx, API_VERSION, kind, everywhere=True)
    if "/" in incomplete:
        return [f"{namespace}/{name}" for namespace, name in places]
    return sorted({name for _, name in places or _places(ctx, API_VERSION, kind)})


def _names(ctx: typer.Context, default_kind: str, incomplete: str) -> list[str]:
    """A prefix, such as `set/`, chooses the kind."""
    kinds = {TEMPLATE: TEMPLATE_KIND, SET: SET_KIND}
    kind = next((kinds[each] for each in kinds if each.is_named_in(incomplete)), default_kind)
    prefix = "".join(incomplete.rpartition("/")[:2])
    return [prefix + name for _, name in _places(ctx, API_VERSION, kind)]


def _places(
    ctx: typer.Context, api_version: str, kind: str, *, everywhere: bool = False
) -> list[tuple[str, str]]:
    import asyncio

    from kube.client import Selection, connect

    async def read() -> list[tuple[str, str]]:
        flags = ctx.params
        async with (
            asyncio.timeout(_PATIENCE_SECONDS),
            connect(flags.get("kubeconfig"), flags.get("context")) as kube,
        ):
            home = flags.get("namespace") or kube.transport.credentials.namespace
            namespace = None if everywhere else home
            found = await kube.list(Selection(api_version, kind, namespace, metadata_only=True))
        return [(obj["metadata"].get("namespace", ""), obj["metadata"]["name"]) for obj in found]

    # Any word on stderr would land in the middle of the user's command line.
    with suppress(Exception), Path(os.devnull).open("w") as void, redirect_stderr(void):
        return asyncio.run(read())
    return []
