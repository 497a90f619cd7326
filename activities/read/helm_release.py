"""Works out whether a chart is being installed, upgraded or neither, as Helm does by its record."""

import hmac
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from activities.read.chart_values import Values
from activities.read.rendered import Rendering
from activities.read.revision import staging_of
from crds.base import Json
from crds.instance import Release
from objects.digests import digest_of
from rendering.hooks import DELETE, INSTALL, ROLLBACK, UPGRADE, hooks_for


@dataclass(frozen=True)
class NextHelmRelease:
    release: Release
    """The status is to say this."""
    is_change: bool
    is_upgrade: bool
    """The chart is told that this is an upgrade."""
    key: str
    values_digest: str
    identity: str
    """This digest of the chart and its values has no key, so only the saved render may hold it."""

    def finished(self, hooks: Sequence[Json]) -> Release:
        """Returns what the status says once all hooks have run."""
        has_delete_hooks = any(hooks_for(event, hooks) for event in DELETE) or None
        ended: Json = {"pending": [], "run": None, "has_delete_hooks": has_delete_hooks}
        return self.release.model_copy(update=ended)


def next_helm_release(rendering: Rendering, values: Values) -> NextHelmRelease:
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
    if known is None:  # An instance that was applied without a record has nothing to install.
        is_change = not instance.first_applied
        number, events = 1, INSTALL if is_change else []
    elif _is_same(known, digest, inputs) and not rendering.history.rotated:
        is_change, number, events = False, known.number, known.pending
        # A pass that can't save has a new key each time, so it keeps the digest.
        digest = digest if saved else known.digest
    elif staging and staging.has_left(known.revision):
        is_change, number, events = True, known.number + 1, ROLLBACK
    elif set(known.pending) & set(INSTALL):
        is_change, number, events = True, known.number, INSTALL
    else:
        is_change, number, events = True, known.number + 1, UPGRADE
    runs_hooks, on_trial = helm.hooks == "Run", staging.on_trial if staging else None
    release = Release(
        number=number, digest=digest, inputs=inputs, pending=events if runs_hooks else []
    )
    release.revision = known.revision if known and not is_change else on_trial
    release.run = known.run if known and runs_hooks and not is_change else None
    is_upgrade, identity = runs_hooks and number > 1, digest_of(chart, values.digest)
    return NextHelmRelease(release, is_change, is_upgrade, key, values.digest, identity)


def _is_same(known: Release, digest: str, inputs: str) -> bool:
    has_same_key = known.digest.partition(":")[0] == digest.partition(":")[0]
    return known.digest == digest if has_same_key else known.inputs == inputs
