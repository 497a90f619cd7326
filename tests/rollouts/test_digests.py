"""Approvals that are committed ahead, for the digest of a content."""

import pytest

from tests.rollouts.support import HELD
from tests.support.manifests import GROUP

FILE = """\
apiVersion: templates.v2.stakater.com/v2alpha1
kind: Template
metadata:
  name: {name}
  namespace: platform
  annotations: {{kubernetes.io/change-cause: Say "grüß dich"}}
spec:
  targetNamespaces: {{explicit: {{allow: {{literal: ["*"]}}}}}}
  sync: {{mode: revert}}
  rollout: {{stages: [{{name: held, approval: true}}]}}
  outputs:
  parameters:
    - {{name: odd, value: {value}}}
  gotemplate: |
    {{apiVersion: v1, kind: ConfigMap, metadata: {{name: a-main, annotations: {{version: "ü"}}}}}}
"""


@pytest.mark.parametrize("value", ["1.0", "[1e3, 0o17, yes, 2.50, {b: null, a: ~}]", "2026-01-01"])
def test_a_digest_that_render_prints_approves_that_content(fleet, cluster, tmp_path, value):
    fleet.start("a", stages=[HELD])
    path = tmp_path / "template.yaml"
    path.write_text(FILE.format(name=fleet.namespace, value=value))
    digest, *_ = fleet.cli("render", "--digest", "-f", path).out.split()
    assert digest in fleet.cli("render", "-f", path).out.splitlines()[0]
    approval = {f"{GROUP}/rollout-approve": f"{digest}/held"}
    cluster.patch(fleet.template, {"metadata": {"annotations": approval}})

    fleet.edit("other")
    fleet.reaches("WaitingForApproval")
    path.write_text(
        path.read_text().replace(
            "{kubernetes", f"{{{GROUP}/rollout-approve: {digest}/held, kubernetes"
        )
    )
    cluster.kubectl("replace", "-f", path)

    assert fleet.reaches("Complete", revision=3)["history"][-1]["digest"] == digest
    assert fleet.ask("history").splitlines()[-1].endswith(f'{digest}   Say "grüß dich"')
