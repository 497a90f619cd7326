"""Reads all that a render depends on, with digests that tell whether any of it has changed."""

from dataclasses import dataclass

from activities.read.revision import staging_of
from activities.read.sources import Inputs, read_inputs
from activities.read.stable_values import Rotation, may_generate_values
from activities.read.template import permitted_template
from activities.runtime.failure import Failure, UnlessItFails, failing_as
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from crds.conditions import Reason
from crds.names import RECONCILE_ANNOTATION
from crds.refs import ObjectRef
from crds.template import Template
from objects.digests import digest_of
from rendering.helm_environment import HelmEnvironment, ReleaseFacts
from rendering.object_rules import patches_of
from rendering.offload import in_thread_if, is_large

_API_LIST_MAX_AGE = 2.0
_HELM_SETTINGS = {"crds", "hooks", "hook_timeout"}
# Raise this when a version renders the same inputs otherwise, so that no saved render is reused.
_RENDERER_VERSION = "0.2.0"


@dataclass(frozen=True)
class Basis:
    template: Template
    inputs: Inputs
    helm: HelmEnvironment | None
    digest: str
    """This covers every input. It reveals no secret, so the status and history may hold it."""
    own_digest: str
    """This leaves out the cluster's APIs. A failed hook is tried again when it changes."""
    values_digest: str
    """This covers the program and its inputs. It has no key, so only a saved render may hold it."""
    environment_digest: str
    """This covers the other inputs of a render, such as the cluster's APIs and the patches."""


async def read_basis(tools: Toolbox, instance: Instance, template: Template) -> Basis:
    """Raises Failure."""
    inputs = await read_inputs(tools, instance, template)
    with failing_as(Reason.TEMPLATE_EXECUTION_FAILED, "can't render"):
        helm = await helm_environment(tools, template)
    metadata, spec = instance.model.metadata, template.spec
    own, reconcile = [metadata.uid, metadata.labels], metadata.annotations.get(RECONCILE_ANNOTATION)
    program = [
        template.metadata.uid,
        spec.gotemplate,
        spec.jinja2,
        spec.helm and spec.helm.model_dump(exclude=_HELM_SETTINGS),
    ]
    cluster = helm and [helm.kube_version, helm.api_versions]
    # An edit that is staged changes the Template's generation, but not yet this instance's inputs.
    edition = [staging.number, spec.sync.to_json()] if (staging := staging_of(template)) else None
    versions: list[object] = [
        metadata.generation,
        template.metadata.uid,
        edition or template.metadata.generation,
    ]
    if spec.apply_as:  # Without it the digests stay those that earlier versions have stored.
        versions.append(spec.apply_as.to_json())
    guards = [tools.trusts(metadata.namespace), [each.name for each in spec.parameters if each.raw]]
    # Whether hooks run by default depends on the Helm release, which adds that to the digest.
    hooks = {"hooks": spec.helm.hooks or "Skip"} if spec.helm else {}
    settings = spec.helm and spec.helm.model_dump(include=_HELM_SETTINGS) | hooks
    values = inputs.parameters.values
    # A reconcile changes nothing without generated values, so there it costs no status write.
    request = reconcile if may_generate_values(template) else None
    if rotation := Rotation.of(instance).text:
        request = f"{request} {rotation}"
    return Basis(
        template,
        inputs,
        helm,
        digest=digest_of(own, versions, inputs.public_form, cluster, request)[:24],
        own_digest=digest_of(own, versions, inputs.public_form, request)[:24],
        values_digest=await in_thread_if(
            is_large(values), digest_of, own, reconcile, program, values
        ),
        environment_digest=digest_of(
            cluster,
            guards,
            sorted(inputs.parameters.supplied),
            patches_of(spec),
            settings,
            _RENDERER_VERSION,
        ),
    )


async def still_holds(tools: Toolbox, instance: Instance, digest: str) -> bool:
    """Tells whether the inputs that had this digest are current. Raises only for an outage."""
    with UnlessItFails():
        template = await permitted_template(tools, instance)
        return (await read_basis(tools, instance, template)).digest == digest
    return False


async def helm_environment(tools: Toolbox, template: Template) -> HelmEnvironment | None:
    kube = tools.kube
    if template.spec.helm is None:
        return None
    auth, secret = template.spec.helm.chart.repository.auth, None
    if auth and auth.secret_ref:
        ref = ObjectRef("v1", "Secret", template.metadata.namespace, auth.secret_ref.name)
        if (secret := await kube.find(ref)) is None:
            message = f"{ref}, which should hold the chart repository's credentials, does not exist"
            raise Failure(Reason.TEMPLATE_EXECUTION_FAILED, message, outage=True)
    api_versions = await kube.discovery.api_versions(_API_LIST_MAX_AGE)
    release = ReleaseFacts.of(template.spec.helm)
    version = await kube.discovery.server_version()
    allowed = tools.urls_allowed_in(template.metadata.namespace)
    return HelmEnvironment(
        version, api_versions, secret, is_exact=True, release=release, allowed_urls=allowed
    )
