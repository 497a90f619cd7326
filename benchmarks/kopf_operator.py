"""The least that a kopf operator must do for the workload. It has no templates and no cleanup."""

import asyncio
from contextlib import AsyncExitStack

import kopf

from benchmarks.workload import objects
from crds.names import GROUP, VERSION
from kube.client import connect

_resources = AsyncExitStack()


@kopf.on.startup()
async def start(settings, memo, **_):
    settings.posting.enabled = False
    # As many at once as the operator.
    memo.turns = asyncio.Semaphore(16)
    memo.kube = await _resources.enter_async_context(connect())


@kopf.on.login()
def login(**arguments):
    return kopf.login_with_kubeconfig(**arguments)


@kopf.on.create(GROUP, VERSION, "templateinstances")
async def create(name, namespace, patch, memo, **_):
    async with memo.turns:
        for obj in objects(name, namespace):
            await memo.kube.apply(obj)
    patch.status["phase"] = "Ready"
