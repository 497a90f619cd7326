"""Keeps an instance's last render in Secrets in the operator's namespace.

It keeps generated values stable, and lets drift be repaired while no new render can be applied.
"""

from dataclasses import dataclass, field, replace
from typing import TypedDict

import structlog

from activities.runtime.failure import Superseded, failing_as, is_outage, raise_new_outage
from activities.runtime.toolbox import Toolbox
from activities.store.packed_secret import PackedSecret
from crds import names
from crds.base import Json
from crds.conditions import Reason
from crds.refs import Subject
from kube.errors import Conflict, Forbidden, KubeError, QuotaExceeded, is_from_admission
from rendering.offload import in_thread_if, is_large

log = structlog.get_logger()


class KeptHelmRelease(TypedDict):
    """Holds what a chart needs of an earlier render to give the same generated values again."""

    identity: str
    objects: list[Json]
    environment: Json | None


@dataclass(frozen=True)
class SavedRender:
    values_digest: str
    """This covers the program and all that it is given."""
    environment_digest: str
    """This covers the other inputs, such as the cluster's APIs."""
    template_namespace: str
    template_name: str
    ignore_fields: Json
    """These are as `IgnoredFields.to_json` gives them."""
    secrets: list[str] = field(repr=False)
    objects: list[Json] = field(repr=False)
    """This is the newest render that passed validation."""
    written: list[Json] | None = field(default=None, repr=False)
    """While that is only partly applied, this has each object as it was last written."""
    hooks: list[Json] = field(default_factory=list, repr=False)
    hook_timeout: str = ""
    skipped_hooks: list[str] = field(default_factory=list)
    lookups: list[Json] = field(default_factory=list)
    lookups_digest: str = ""
    dormant: list[Json] = field(default_factory=list, repr=False)
    """The chart renders these objects only while they are missing. They have generated values."""
    release_key: str = field(default="", repr=False)
    chart_values_digest: str = ""
    fingerprint_key: str = field(default="", repr=False)
    generated: str | None = field(default=None, repr=False)
    """This is a dumped Memory of the generated values, or None if they were not recorded."""
    rotation: str = ""
    """This is the last request for new values that has been met."""
    revision: int | None = None
    """If the Template has a rollout, the render is of this revision."""
    release_identity: str = ""
    chart_generates: bool = False
    chart_environment: Json | None = field(default=None, repr=False)
    """A chart that reads the clock was told this of the cluster."""
    stable_release: KeptHelmRelease | None = field(default=None, repr=False)
    """The chart rendered this for the last stable revision that the instance has left."""
    api_groups: list[str] | None = None
    """The chart may ask about the API groups with these marks. None if that was not looked for."""
    drops_stray_fields: bool = False
    """Fields that a kind lacks are left out of an apply, as under Helm 3."""
    applied_as: str = ""
    """Its Template has called for this user. A version before 0.3.0 has left it empty."""

    def as_helm_release(self) -> KeptHelmRelease:
        objects = [*self.dormant, *self.objects, *self.hooks]
        return KeptHelmRelease(
            identity=self.release_identity, objects=objects, environment=self.chart_environment
        )

    @property
    def last_applied(self) -> list[Json]:
        return self.objects if self.written is None else self.written


@dataclass(frozen=True)
class StoredRender:
    """Holds the saved render as it was read, and what it takes to replace exactly that version."""

    render: SavedRender | None = None
    first_part: Json | None = field(default=None, repr=False)
    denial: str = ""
    """If we may not read the Secret, this says so."""


async def load_render(tools: Toolbox, subject: Subject) -> StoredRender:
    """A render that is lost or damaged counts as none. An outage raises Failure."""
    secret = _secret(tools, subject)
    with failing_as(Reason.APPLY_FAILED, "can't read the saved render"):
        try:
            content = await secret.read() or {}
        except Forbidden as error:
            return StoredRender(denial=str(error))
    render = await in_thread_if(is_large(content.get("secrets")), _decoded, content)
    return StoredRender(render, secret.first_part)


async def save_render(
    tools: Toolbox, subject: Subject, stored: StoredRender, render: SavedRender
) -> tuple[StoredRender, str]:
    """Returns what is stored now, and the cause of a refusal. A new outage is raised instead."""
    if render == stored.render or stored.denial:
        return stored, stored.denial
    secret = _secret(tools, subject)
    secret.first_part = stored.first_part
    try:
        await secret.write(await in_thread_if(is_large(render.secrets), _encoded, render))
    except Conflict:
        raise Superseded("another writer saved a render") from None
    except KubeError as error:
        raise_new_outage(error)
        # The error's text is not logged, since a webhook may quote the Secret in it.
        log.warning("can't save the render", secret=str(secret.ref), error=type(error).__name__)
        return replace(stored, first_part=secret.first_part), _cause_of(error)
    return StoredRender(render, secret.first_part), ""


async def discard_render(tools: Toolbox, subject: Subject) -> None:
    await _secret(tools, subject).discard()


def _secret(tools: Toolbox, subject: Subject) -> PackedSecret:
    name = names.saved_render_name(subject.uid)
    return PackedSecret(tools, name, names.SAVED_RENDER_LABEL, subject)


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
