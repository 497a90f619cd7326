"""Reads `valueFrom` sources with no more rights than the author who names them has."""

import hashlib
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from activities.read.revision import staging_of
from activities.runtime.failure import Failure, failing_as
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from crds.base import Json
from crds.conditions import Reason
from crds.instance import TemplateInstance
from crds.names import is_operator_record
from crds.refs import SECRET, ObjectRef
from crds.sources import source_of
from crds.template import Template
from kube.client import Client, Selection
from kube.discovery import is_path_segment
from kube.errors import Forbidden, ImpersonationForbidden, KindNotServed, NotFound, Unavailable
from objects.ownership import is_terminating
from rendering.objects import is_secret
from rendering.parameters import Parameters, resolve_parameters
from rendering.sources import SourceDenied, SourceMissing

_NAMESPACES_RECORDED = 100
_ANY_NAME = "*"
# A plain hash in Temporal's history would let a reader test guesses at a Secret.
_DIGEST_KEY = secrets.token_bytes(16)


@dataclass(frozen=True)
class Inputs:
    parameters: Parameters
    matched_namespaces: list[str]
    secret_versions: list[str]
    """This has the UID and resourceVersion of each Secret that was read."""

    @property
    def access_denied(self) -> bool:
        """A `defaultValue` stands in for a source that may not be read."""
        return any(each.fallback_reason == "AccessDenied" for each in self.parameters.status)

    @cached_property
    def digest(self) -> str:
        """Tells whether a source has changed. Compare two with `are_same_sources`.

        Its first half goes by the versions of Secrets, and is the same on every worker. Its second
        goes by their values, with a key that only this process has.
        """
        if not any(each.value_from for each in self.parameters.status):
            return ""
        recorded = [each.to_json() for each in self.parameters.status]
        values = json.dumps(
            [self.parameters.values, recorded, self.matched_namespaces], sort_keys=True
        )
        versions = json.dumps([self.public_form, recorded], sort_keys=True)
        return f"{short_digest(versions)}.{short_digest(values, _DIGEST_KEY)}"

    @property
    def public_form(self) -> list[object]:
        """Gives all that was read, with Secrets' versions in place of their values."""
        public = [
            (each.to_json(), self.parameters.values[each.name])
            for each in self.parameters.status
            if each.value_from and source_of(each.value_from, "").group_kind != SECRET
        ]
        return [public, self.secret_versions, self.matched_namespaces]


def short_digest(text: str, key: bytes = b"") -> str:
    return hashlib.blake2b(text.encode(errors="replace"), key=key, digest_size=12).hexdigest()


def are_same_sources(digest: str, other: str) -> bool:
    return not set(digest.split(".")).isdisjoint(other.split("."))


async def read_inputs(tools: Toolbox, instance: Instance, template: Template) -> Inputs:
    """Raises Failure."""
    own, defaults = (
        ClusterSources(tools, instance),
        ClusterSources(tools, instance, of_template=True),
    )
    with failing_as(Reason.PARAMETER_RESOLUTION_FAILED, "can't read a parameter's source"):
        parameters = await resolve_parameters(
            template.spec, _for_revision(instance, template), own, defaults
        )
    matched = sorted(own.matched_namespaces | defaults.matched_namespaces)[:_NAMESPACES_RECORDED]
    return Inputs(parameters, matched, sorted(own.secret_versions | defaults.secret_versions))


def _for_revision(instance: Instance, template: Template) -> TemplateInstance:
    """Drops the parameters of other revisions, or no order of edits could add a required one."""
    model = instance.model
    if (staging := staging_of(template)) is None:
        return model
    foreign = staging.known_parameters - {each.name for each in template.spec.parameters}
    given = [each for each in model.spec.parameters if each.name not in foreign]
    return model.model_copy(update={"spec": model.spec.model_copy(update={"parameters": given})})


async def reading_client(tools: Toolbox, instance: Instance) -> Client:
    """Returns a client that acts as the instance's ServiceAccount, if it names one."""
    if (account := instance.model.spec.service_account_ref) is None:
        return tools.kube
    ref = ObjectRef("v1", "ServiceAccount", instance.subject.namespace, account.name)
    if await tools.kube.find(ref) is None:
        raise Failure(
            Reason.SERVICE_ACCOUNT_NOT_FOUND,
            f"{ref} does not exist; create it, or change spec.serviceAccountRef",
        )
    return tools.kube.impersonating(ref.namespace, ref.name)


class ClusterSources:
    """Makes the cluster a `rendering.sources.SourceReader`, for an instance or for its Template."""

    def __init__(self, tools: Toolbox, instance: Instance, *, of_template: bool = False) -> None:
        self.matched_namespaces: set[str] = set()
        self.secret_versions: set[str] = set()
        self._tools = tools
        self._instance = instance
        self._of_template = of_template
        self._home = (instance.template_ref if of_template else instance.subject).namespace
        self._account = None if of_template else instance.model.spec.service_account_ref
        self._reading: Client | None = tools.kube if of_template else None

    async def is_namespaced(self, api_version: str, kind: str) -> bool:
        # The account comes first, so that `defaultValue` for a missing kind can't hide its absence.
        await self._client()
        kube = self._tools.kube
        try:
            return (await kube.discovery.resource(api_version, kind)).namespaced
        except KindNotServed as error:
            # An API server that has just started serves custom kinds only after a moment.
            was_read = self._has_read(ObjectRef(api_version, kind, "", _ANY_NAME))
            if was_read and await kube.definition_of(api_version, kind):
                raise Unavailable(f"{error}, though its CRD exists") from None
            raise SourceMissing(str(error)) from None

    async def get(self, api_version: str, kind: str, namespace: str, name: str) -> Json:
        namespace = namespace if await self.is_namespaced(api_version, kind) else ""
        self._require_in_reach(namespace)
        if not is_path_segment(name):
            raise SourceMissing(f"no {kind} can be named {name!r}")
        if is_operator_record(api_version, kind, name):
            raise SourceDenied(
                f"Secret {name} is one of the operator's own, which no parameter may read"
            )
        ref = ObjectRef(api_version, kind, namespace, name)
        with self._source_errors(ref):
            found = await (await self._client()).get(ref)
        self._note([found])
        return found

    async def namespaces(self, label_selector: str) -> list[Json]:
        """Lists with the operator's rights. What is in each namespace is read with the author's."""
        await self._client()
        self._require_in_reach(None)
        try:
            found = await self._tools.kube.list(Selection("v1", "Namespace", labels=label_selector))
        except Forbidden as error:
            if self._instance.status.matched_namespaces:
                raise Unavailable(str(error)) from None
            raise SourceDenied(str(error)) from None
        self.matched_namespaces |= {
            each["metadata"]["name"] for each in found if not is_terminating(each)
        }
        return found

    def _require_in_reach(self, namespace: str | None) -> None:
        if namespace == self._home or self._account or self._tools.trusts(self._home):
            return
        author, advice = (
            ("a Template", "move the source there")
            if self._of_template
            else (
                "an instance",
                "set spec.serviceAccountRef to an account that may read the source",
            )
        )
        raise SourceDenied(
            f"{author} outside the trusted namespaces reads only in its own, {self._home};"
            f" {advice}, or extend --trusted-namespaces"
        )

    async def _client(self) -> Client:
        self._reading = self._reading or await reading_client(self._tools, self._instance)
        return self._reading

    @contextmanager
    def _source_errors(self, source: ObjectRef) -> Iterator[None]:
        try:
            yield
        except NotFound as error:  # The API server's own message names no namespace.
            raise SourceMissing(f"{source} not found" if source.name else str(error)) from None
        except KindNotServed as error:
            raise SourceMissing(str(error)) from None
        except ImpersonationForbidden as error:
            raise Failure(Reason.IMPERSONATION_NOT_PERMITTED, str(error)) from None
        except Forbidden as error:
            # A lapse in our own role must not bring in `defaultValue`, and prune by it.
            if not self._account and self._has_read(source):
                raise Unavailable(str(error)) from None
            raise SourceDenied(str(error)) from None

    def _has_read(self, wanted: ObjectRef) -> bool:
        """Tells whether a value that is applied came from this source. A list has no name."""
        read = (
            each
            for each in self._instance.status.resolved_parameters or []
            if not each.used_default
        )
        return any(
            source.group_kind == wanted.group_kind
            and wanted.name in (source.name, _ANY_NAME)
            and (source.namespace in (wanted.namespace, "") or not wanted.namespace)
            for source in (
                source_of(each.value_from, self._home) for each in read if each.value_from
            )
        )

    def _note(self, sources: list[Json]) -> None:
        for metadata in (each["metadata"] for each in sources if is_secret(each)):
            self.secret_versions.add(f"{metadata.get('uid')} {metadata.get('resourceVersion')}")

    # This comes last, because below it the name `list` would mean this method.
    async def list(
        self, api_version: str, kind: str, namespace: str | None, label_selector: str = ""
    ) -> list[Json]:
        namespace = namespace if await self.is_namespaced(api_version, kind) else None
        self._require_in_reach(namespace)
        with self._source_errors(ObjectRef(api_version, kind, namespace or "", "")):
            selection = Selection(api_version, kind, namespace, label_selector)
            listed = await (await self._client()).list(selection)
        found = [
            o for o in listed if not is_operator_record(api_version, kind, o["metadata"]["name"])
        ]
        self._note(found)
        return found
