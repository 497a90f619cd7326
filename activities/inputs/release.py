"""Whether a chart is being installed, upgraded or neither, which Helm would know by its record."""

import hmac
import secrets
from dataclasses import dataclass

from activities.inputs.basis import digest_of
from activities.inputs.chart_values import Values
from activities.inputs.rendered import Rendering
from activities.inputs.revision import staging_of
from crds.instance import Release
from rendering.hooks import INSTALL, ROLLBACK, UPGRADE


@dataclass(frozen=True)
class NextRelease:
    release: Release
    """What the status is to say."""
    is_change: bool
    is_upgrade: bool
    """Whether the chart is told that this is an upgrade."""
    key: str
    values_digest: str
    identity: str
    """A digest of the chart and its values. It has no key, so it is only for the saved render."""


def next_release(rendering: Rendering, values: Values) -> NextRelease:
    record, basis, saved = rendering.record, rendering.basis, rendering.saved
    template, instance, helm = basis.template, record.instance, basis.template.spec.helm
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
    given = [each.to_json() for each in (*template.spec.parameters, *instance.spec.parameters)]
    inputs = digest_of(
        chart, helm.values_template, given, instance.metadata.labels, basis.inputs.public_form
    )[:24]

    known, staging = record.status.release, staging_of(template)
    if known is None:  # One that was applied without a record has nothing to install.
        is_change, number, events = (
            not record.first_applied,
            1,
            [] if record.first_applied else INSTALL,
        )
    elif _is_same(known, digest, inputs) and not rendering.history.rotated:
        is_change, number, events = False, known.number, known.pending
        digest = digest if saved else known.digest  # Or each pass that can't save would change it.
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
    return NextRelease(release, is_change, is_upgrade, key, values.digest, identity)


def _is_same(known: Release, digest: str, inputs: str) -> bool:
    has_same_key = known.digest.partition(":")[0] == digest.partition(":")[0]
    return known.digest == digest if has_same_key else known.inputs == inputs
