"""Works out whether a chart is being installed, upgraded or neither, as Helm does by its record."""

import hmac
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from activities.read.chart_values import Values
from activities.read.rendered import Rendering
from activities.read.revision import staging_of
from activities.runtime.failure import failing_as
from crds.base import Json
from crds.conditions import Reason
from crds.instance import Release
from crds.template import Helm
from kube.client import Selection
from kube.errors import Forbidden
from objects.digests import digest_of
from objects.ownership import labels_of
from rendering.helm_environment import ReleaseFacts
from rendering.hooks import DELETE, INSTALL, ROLLBACK, UPGRADE, hooks_for


@dataclass(frozen=True)
class NextHelmRelease:
    release: Release
    """The status is to say this."""
    is_change: bool
    facts: ReleaseFacts
    key: str
    values_digest: str
    identity: str
    """This digest of the chart and its values has no key, so only the saved render may hold it."""
    identity_before_rotation: str
    """If this differs from the saved identity, more has changed than a rotation accounts for."""

    @property
    def has_objects_to_write(self) -> bool:
        """Tells whether the Helm release is new, and its post hooks have yet to begin."""
        pending = self.release.pending
        is_past = not pending or (pending[0].startswith("post") and self.release.run is not None)
        return self.is_change or not is_past

    def finished(self, hooks: Sequence[Json]) -> Release:
        """Returns what the status says once all hooks have run."""
        has_delete_hooks = any(hooks_for(event, hooks) for event in DELETE) or None
        ended: Json = {"pending": [], "run": None, "has_delete_hooks": has_delete_hooks}
        return self.release.model_copy(update=ended)


async def next_helm_release(rendering: Rendering, values: Values) -> NextHelmRelease:
    """Raises Failure."""
    instance, basis, saved = rendering.instance, rendering.basis, rendering.saved
    template, model, helm = basis.template, instance.model, basis.template.spec.helm
    assert helm is not None
    # Without a record of its generated values, the digest of the saved values can't be had again.
    is_comparable = saved and not (values.memory and saved.generated is None)
    key = (saved and is_comparable and saved.release_key) or secrets.token_hex(16)
    chart = digest_of(
        helm.chart.repository.model_dump(include={"url", "name", "version"}), helm.release_name
    )
    # New values must reach the hooks too, so a rotation is an upgrade.
    content = chart + values.digest + rendering.rotation
    keyed = hmac.digest(key.encode(), content.encode(), "sha256")
    digest = f"{digest_of(key)[:6]}:{keyed.hex()[:24]}"
    given = [each.to_json() for each in (*template.spec.parameters, *model.spec.parameters)]
    inputs = digest_of(
        chart, helm.values_template, given, model.metadata.labels, basis.inputs.public_form
    )[:24]

    known, staging = instance.status.release, staging_of(template)
    release = Release(number=1, digest=digest, inputs=inputs)
    release.revision = staging.on_trial if staging else None
    if known is None:  # An instance that was applied without a record has nothing to install.
        is_change = not (instance.first_applied or any(e.uid for e in instance.inventory.entries))
    else:
        is_change = not _is_same(known, digest, inputs) or bool(rendering.history.rotated)
    if is_change:
        release.number, release.is_upgrade, release.pending = await _kind_of_change(rendering, helm)
    elif known:
        release = known.model_copy(update={"inputs": inputs, "has_delete_hooks": None})
        # A pass that can't save has a new key each time, so it keeps the digest.
        release.digest = digest if saved else known.digest
    facts = ReleaseFacts.of(helm, release.number, is_upgrade=release.is_upgrade)
    if not facts.runs_hooks:
        release.pending, release.run = [], None
    identity, before = (digest_of(chart, d) for d in (values.digest, values.digest_before_rotation))
    return NextHelmRelease(release, is_change, facts, key, values.digest, identity, before)


async def _kind_of_change(rendering: Rendering, helm: Helm) -> tuple[int, bool, list[str]]:
    """Returns the new number, whether the chart is told of an upgrade, and the hooks' events."""
    instance, staging = rendering.instance, staging_of(rendering.basis.template)
    if (known := instance.status.release) is None:
        adopted = await _deployed_by_helm(rendering, helm)
        return adopted or 1, adopted is not None, INSTALL
    if staging and staging.has_left(known.revision):
        return known.number + 1, True, ROLLBACK
    is_installing = bool(set(known.pending) & set(INSTALL)) or not instance.first_applied
    if is_installing and not known.is_upgrade:
        return known.number, False, INSTALL
    return known.number + 1, True, UPGRADE


def _is_same(known: Release, digest: str, inputs: str) -> bool:
    has_same_key = known.digest.partition(":")[0] == digest.partition(":")[0]
    return known.digest == digest if has_same_key else known.inputs == inputs


async def _deployed_by_helm(rendering: Rendering, helm: Helm) -> int | None:
    """Returns the number of Helm's own release of this name, if there is one to adopt."""
    subject, kube = rendering.instance.subject, rendering.target.kube
    records: list[Json] = []
    labels = "owner=helm,status in (deployed,failed)"
    with failing_as(Reason.APPLY_FAILED, "can't look for Helm's records"), suppress(Forbidden):
        records = await kube.list(Selection("v1", "Secret", subject.namespace, labels, True))
    name = helm.release_name or subject.name
    own = [labels_of(each) for each in records if labels_of(each).get("name") == name]
    numbers = [int(n) for each in own if (n := each.get("version", "")).isdecimal() and len(n) < 9]
    return max(numbers) if numbers and any(e["status"] == "deployed" for e in own) else None
