"""Runs as the administrator that `KUBECONFIG` names, until it is killed."""

import asyncio
import sys
import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress

from crds.base import Json
from crds.raw import at
from crds.refs import ObjectRef
from kube.client import Client, Selection, connect
from kube.errors import Conflict, KubeError, NotFound
from kube.watch import Listener, Watch
from objects.ownership import is_terminating
from template_operator.simulator.pods import NODE, NODE_ADDRESS, changes_in, next_status

_MANAGER = "simulated-node"
_RETRY_SECONDS = 1
_JSON = {"Content-Type": "application/json"}


class Simulator:
    def __init__(self, kube: Client) -> None:
        self._kube = kube
        self._queue: asyncio.Queue[ObjectRef] = asyncio.Queue()
        self._handlers: dict[str, Callable[[Json], Awaitable[None]]] = {
            "Pod": self._pod,
            "PersistentVolumeClaim": self._claim,
            "PersistentVolume": self._volume,
            "Service": self._service,
        }

    async def run(self) -> None:
        await self._register_node()
        async with asyncio.TaskGroup() as group:
            for kind in self._handlers:
                Watch(
                    self._kube, Selection("v1", kind), Listener(self._changed, self._changed)
                ).start(group)
            while True:
                await self._handle(await self._queue.get())

    def _changed(self, obj: Json) -> None:
        self._queue.put_nowait(ObjectRef.of(obj))
        if volume := at(obj, "spec", "volumeName"):
            self._queue.put_nowait(ObjectRef("v1", "PersistentVolume", "", volume))

    async def _handle(self, ref: ObjectRef) -> None:
        try:
            if live := await self._kube.get_if_exists(ref):
                await self._handlers[ref.kind](live)
        except KubeError as error:
            if not isinstance(error, Conflict | NotFound):
                print(f"{ref}: {error}", file=sys.stderr, flush=True)
            asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._queue.put_nowait, ref)

    async def _register_node(self) -> None:
        labels = {"kubernetes.io/os": "linux", "kubernetes.io/hostname": NODE}
        node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE, "labels": labels}}
        ref = ObjectRef.of(await self._kube.apply(node, manager=_MANAGER))
        status = {
            "conditions": [
                {"type": "Ready", "status": "True", "message": "Nothing really runs here."}
            ],
            "addresses": [{"type": "InternalIP", "address": NODE_ADDRESS}],
        }
        untainted = await self._kube.merge(ref, {"spec": {"taints": None}}, manager=_MANAGER)
        await self._report(untainted, status)

    async def _pod(self, pod: Json) -> None:
        ref = ObjectRef.of(pod)
        path = f"/api/v1/namespaces/{ref.namespace}/pods/{ref.name}"
        if is_terminating(pod):
            if pod["metadata"].get("deletionGracePeriodSeconds"):
                options = {
                    "gracePeriodSeconds": 0,
                    "preconditions": {"uid": pod["metadata"]["uid"]},
                }
                await self._kube.transport.request("DELETE", path, None, _JSON, options)
        elif "nodeName" not in pod["spec"]:
            for volume in pod["spec"].get("volumes", ()):
                if name := at(volume, "persistentVolumeClaim", "claimName"):
                    await self._bind(
                        await self._kube.get(
                            ObjectRef("v1", "PersistentVolumeClaim", ref.namespace, name)
                        )
                    )
            binding = {"metadata": {"name": ref.name}, "target": {"kind": "Node", "name": NODE}}
            await self._kube.transport.request("POST", f"{path}/binding", None, _JSON, binding)
        elif (seconds := changes_in(pod)) is not None and seconds > 0:
            asyncio.get_running_loop().call_later(seconds, self._queue.put_nowait, ref)
        elif seconds is not None:
            number = _number_of(pod)
            address = f"10.244.{number >> 8 & 255}.{number % 253 + 1}"
            await self._report(pod, next_status(pod, address))

    async def _claim(self, claim: Json) -> None:
        name = claim["spec"].get("storageClassName")
        found = name and await self._kube.find(
            ObjectRef("storage.k8s.io/v1", "StorageClass", "", name)
        )
        if not (found and found.get("volumeBindingMode") == "WaitForFirstConsumer"):
            await self._bind(claim)

    async def _bind(self, claim: Json) -> None:
        if at(claim, "status", "phase") == "Bound" or is_terminating(claim):
            return
        spec, metadata = claim["spec"], claim["metadata"]
        offered = {"accessModes": spec["accessModes"], "capacity": spec["resources"]["requests"]}
        if "volumeName" not in spec:
            name = f"pvc-{metadata['uid']}"
            place = {key: metadata[key] for key in ("namespace", "name", "uid")}
            source = {"claimRef": place, "csi": {"driver": _MANAGER, "volumeHandle": name}}
            volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}}
            await self._kube.apply(volume | {"spec": offered | source}, manager=_MANAGER)
            claim = await self._kube.merge(
                ObjectRef.of(claim), {"spec": {"volumeName": name}}, manager=_MANAGER
            )
        await self._report(claim, offered | {"phase": "Bound"})

    async def _volume(self, volume: Json) -> None:
        """One that we provisioned goes with its claim."""
        if at(volume, "spec", "csi", "driver") != _MANAGER:
            return
        place = volume["spec"]["claimRef"]
        claim = await self._kube.find(
            ObjectRef("v1", "PersistentVolumeClaim", place["namespace"], place["name"])
        )
        phase = "Bound" if claim and claim["metadata"]["uid"] == place["uid"] else "Released"
        if at(volume, "status", "phase") != phase:
            await self._report(volume, {"phase": phase})
        elif phase == "Released" and not is_terminating(volume):
            await self._kube.delete(volume)

    async def _service(self, service: Json) -> None:
        if service["spec"].get("type") == "LoadBalancer" and not at(
            service, "status", "loadBalancer", "ingress"
        ):
            ingress = [{"ip": f"198.51.100.{_number_of(service) % 253 + 1}"}]
            await self._report(service, {"loadBalancer": {"ingress": ingress}})

    async def _report(self, live: Json, status: Json) -> None:
        await self._kube.replace_status(live, live.get("status", {}) | status, manager=_MANAGER)


def _number_of(obj: Json) -> int:
    return zlib.crc32(obj["metadata"]["uid"].encode())


async def main() -> None:
    async with connect() as kube:
        await Simulator(kube).run()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(main())
