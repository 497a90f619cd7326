"""An instance's last render, kept in Secrets in the operator's namespace.

It keeps generated values stable, and lets drift be repaired while no new render can be applied.
"""

from dataclasses import dataclass, field, replace
from typing import TypedDict

import structlog

from activities.runtime.activity import outage_has_lasted
from activities.runtime.failure import Superseded, failing_as, is_outage
from activities.runtime.toolbox import Toolbox
from activities.status.packed_secret import PackedSecret
from crds import names
from crds.base import Json
from crds.conditions import Reason
from crds.refs import Subject
from kube.errors import Conflict, Forbidden, KubeError, QuotaExceeded, is_from_admission
from rendering.offload import in_thread_if, is_large

log = structlog.get_logger()


class KeptRelease(TypedDict):
    """What a chart needs of an earlier render to give the same generated values again."""

    identity: str
    objects: list[Json]
    environment: Json | None


@dataclass(frozen=True)
class SavedRender:
    values_digest: str
    """Of the program and all that it is given."""
    environment_digest: str
    """Of the other inputs, such as the cluster's APIs."""
    template_namespace: str
    template_name: str
    ignore_fields: Json
    """As `IgnoredFields.to_json` gives them."""
    secrets: list[str] = field(repr=False)
    objects: list[Json] = field(repr=False)
    """The newest render that passed validation."""
    written: list[Json] | None = field(default=None, repr=False)
    """While that is only partly applied: each object as it was last written."""
    hooks: list[Json] = field(default_factory=list, repr=False)
    hook_timeout: str = ""
    skipped_hooks: list[str] = field(default_factory=list)
    lookups: list[Json] = field(default_factory=list)
    lookups_digest: str = ""
    dormant: list[Json] = field(default_factory=list, repr=False)
    """Objects that the chart renders only while they are missing, with their generated values."""
    release_key: str = field(default="", repr=False)
    chart_values_digest: str = ""
    fingerprint_key: str = field(default="", repr=False)
    generated: str | None = field(default=None, repr=False)
    """The program's generated values, as a dumped Memory. None if they were not recorded."""
    rotation: str = ""
    """The last request for new values that has been met."""
    revision: int | None = None
    """The Template's revision, if it has a rollout."""
    release_identity: str = ""
    chart_generates: bool = False
    chart_environment: Json | None = field(default=None, repr=False)
    """For a chart that reads the clock: what it was told of the cluster."""
    stable_release: KeptRelease | None = field(default=None, repr=False)
    """The chart's render of the last stable revision that the instance has left."""

    def as_release(self) -> KeptRelease:
        objects = [*self.dormant, *self.objects, *self.hooks]
        return KeptRelease(
            identity=self.release_identity, objects=objects, environment=self.chart_environment
        )

    @property
    def last_applied(self) -> list[Json]:
        return self.objects if self.written is None else self.written


class RenderStore:
    """Call `load` before `save`."""

    def __init__(self, tools: Toolbox, subject: Subject) -> None:
        self.saved: SavedRender | None = None
        self._denial = ""
        name = names.saved_render_name(subject.uid)
        self._secret = PackedSecret(tools, name, names.SAVED_RENDER_LABEL, subject)

    async def load(self) -> None:
        """A render that is lost or damaged counts as none. Raises Failure in an outage."""
        with failing_as(Reason.APPLY_FAILED, "can't read the saved render"):
            try:
                content = await self._secret.read()
            except Forbidden as error:
                self._denial = str(error)
                return
        if content:
            self.saved = await in_thread_if(is_large(content.get("secrets")), _decoded, content)

    async def save(self, render: SavedRender) -> str:
        """Gives the cause if it is refused. An outage is raised while a retry may still help."""
        if render == self.saved:
            return ""
        if self._denial:
            return self._denial
        try:
            await self._secret.write(await in_thread_if(is_large(render.secrets), _encoded, render))
        except Conflict:
            raise Superseded("another writer saved a render") from None
        except KubeError as error:
            if is_outage(error) and not outage_has_lasted():
                raise
            # Not the error's text, in which a webhook may quote the Secret.
            secret = str(self._secret.ref)
            log.warning("can't save the render", secret=secret, error=type(error).__name__)
            return _cause_of(error)
        self.saved = render
        return ""

    async def discard(self) -> None:
        await self._secret.discard()


def _cause_of(error: KubeError) -> str:
    """Only a quota and RBAC are known not to quote the Secret."""
    is_harmless = isinstance(error, Forbidden) and not is_from_admission(error)
    if is_harmless or isinstance(error, QuotaExceeded):
        return str(error)
    return "the API server can't be reached" if is_outage(error) else "admission has refused it"


def _encoded(render: SavedRender) -> Json:
    """Secrets may hold bytes that are no text, which JSON can't."""
    secrets = [each.encode(errors="surrogateescape").hex() for each in render.secrets]
    return vars(render) | {"secrets": secrets}


def _decoded(content: Json) -> SavedRender | None:
    try:
        secrets = [bytes.fromhex(s).decode(errors="surrogateescape") for s in content["secrets"]]
        return replace(SavedRender(**content), secrets=secrets)
    except (KeyError, TypeError, ValueError):
        return None
