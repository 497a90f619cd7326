"""Reads `valueFrom` sources with no more rights than the instance's author has."""

from collections.abc import Iterator
from contextlib import contextmanager

from activities.failure import Failure
from activities.toolbox import Toolbox
from crds.base import Json
from crds.conditions import Reason
from crds.instance import TemplateInstance
from crds.refs import ObjectRef
from kube.client import Client, Selection
from kube.discovery import is_path_segment
from kube.errors import Forbidden, ImpersonationForbidden, KindNotServed, NotFound
from rendering.sources import SourceDenied, SourceMissing


class ClusterSources:
    """The cluster as a `rendering.sources.SourceReader`."""

    def __init__(self, tools: Toolbox, instance: TemplateInstance) -> None:
        self.matched_namespaces: set[str] = set()
        self._tools = tools
        self._home = instance.metadata.namespace
        self._account = instance.spec.service_account_ref
        self._impersonated: Client | None = None

    async def is_namespaced(self, api_version: str, kind: str) -> bool:
        await self._client()  # A missing ServiceAccount must not hide behind a missing kind.
        with _source_errors():
            return (await self._tools.kube.discovery.resource(api_version, kind)).namespaced

    async def get(self, api_version: str, kind: str, namespace: str, name: str) -> Json:
        namespace = namespace if await self.is_namespaced(api_version, kind) else ""
        self._require_in_reach(namespace)
        if not is_path_segment(name):
            raise SourceMissing(f"no {kind} can be named {name!r}")
        with _source_errors():
            return await (await self._client()).get(ObjectRef(api_version, kind, namespace, name))

    async def namespaces(self, label_selector: str) -> list[Json]:
        """With the operator's rights: only names result, and each is then read as the author."""
        await self._client()
        self._require_in_reach(None)
        selection = Selection("v1", "Namespace", labels=label_selector)
        with _source_errors():
            found = await self._tools.kube.list(selection)
        self.matched_namespaces |= {
            each["metadata"]["name"]
            for each in found
            if "deletionTimestamp" not in each["metadata"]
        }
        return found

    def _require_in_reach(self, namespace: str | None) -> None:
        if namespace != self._home and not self._account and not self._tools.trusts(self._home):
            raise SourceDenied(
                f"an instance outside the trusted namespaces reads only in its own, {self._home};"
                " set spec.serviceAccountRef to an account that may read the source"
            )

    async def _client(self) -> Client:
        kube = self._tools.kube
        if self._account is None:
            return kube
        if self._impersonated is None:
            ref = ObjectRef("v1", "ServiceAccount", self._home, self._account.name)
            if await kube.find(ref) is None:
                raise Failure(
                    Reason.SERVICE_ACCOUNT_NOT_FOUND,
                    f"{ref} does not exist; create it, or change spec.serviceAccountRef",
                )
            self._impersonated = kube.impersonating(ref.namespace, ref.name)
        return self._impersonated

    # Last, because below it the name `list` would mean this method.
    async def list(
        self, api_version: str, kind: str, namespace: str | None, label_selector: str = ""
    ) -> list[Json]:
        namespace = namespace if await self.is_namespaced(api_version, kind) else None
        self._require_in_reach(namespace)
        with _source_errors():
            selection = Selection(api_version, kind, namespace, label_selector)
            return await (await self._client()).list(selection)


@contextmanager
def _source_errors() -> Iterator[None]:
    try:
        yield
    except (NotFound, KindNotServed) as error:
        raise SourceMissing(str(error)) from None
    except ImpersonationForbidden as error:
        raise Failure(Reason.IMPERSONATION_NOT_PERMITTED, str(error)) from None
    except Forbidden as error:
        raise SourceDenied(str(error)) from None
