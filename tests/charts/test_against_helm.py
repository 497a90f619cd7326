"""The yardstick: what `helm install`, `upgrade` and `uninstall` leave in the same cluster."""

import pytest
import yaml

from tests.charts.comparison import Comparison, Step
from tests.charts.support import facts, hook, task
from tests.cluster.support import widget, widget_definition
from tests.support.manifests import config_map, deployment, manifest, service, stream

pytestmark = pytest.mark.usefixtures("nodes")

KEPT_PASSWORD = """
    {{ $old := lookup "v1" "Secret" .Release.Namespace "login" }}
    apiVersion: v1
    kind: Secret
    metadata: {name: login}
    data: {password: {{ $old | dig "data" "password" (b64enc .Values.tag) }} }
"""


def documents(namespace, version):
    seen = {
        name: f'is {{{{ .Capabilities.APIVersions.Has "{api}" }}}}'
        for name, api in {
            "removed": "policy/v1beta1",
            "own": f"{namespace}.example.com/v1/Widget",
            "scale": "apps/v1/Scale",
        }.items()
    }
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "probe"}]}
    return [
        facts(**seen, kubernetes="{{ .Capabilities.KubeVersion }}"),
        KEPT_PASSWORD,
        deployment("web", replicas=1, image="web:{{ .Values.tag }}"),
        service("web"),
        widget(namespace, spec={"version": version}),
        config_map(f"only-in-{version}"),
        config_map("kept", annotations={"helm.sh/resource-policy": "keep"}),
        hook(
            manifest("v1", "ServiceAccount", "runner"),
            "pre-install,pre-upgrade",
            -5,
            "hook-succeeded",
        ),
        task("b-migrate", "pre-install,pre-upgrade", 0, "before-hook-creation,hook-succeeded"),
        task("a-backup", "pre-upgrade", 0, "hook-succeeded"),
        task(
            "z-first", "pre-install, PRE-UPGRADE", -1, "hook-succeeded", ttlSecondsAfterFinished=600
        ),
        hook(
            config_map("announce", data={"tag": "is {{ .Values.tag }}"}),
            "post-install,post-upgrade",
            "heavy",
        ),
        hook(manifest("v1", "Pod", "probe", spec=pod), "post-install", 10, "hook-succeeded"),
        task("drain", "pre-delete", policy="hook-succeeded"),
        task("sweep", "post-delete", policy="hook-succeeded"),
        task("tested", "test"),
        task("unknown", "pre-install,crd-install"),
    ]


@pytest.mark.early
@pytest.mark.parametrize("version", ["v3", "v4"])
def test_each_step_leaves_what_helm_leaves(stack, cluster, charts, repository, namespace, version):
    files = {"crds/widgets.yaml": stream(widget_definition(namespace))}
    archives = {
        n: charts.add(*documents(namespace, n), version=f"{n}.0.0", files=files) for n in (1, 2)
    }
    steps = [
        Step(archives[n], repository.chart("app", f"{n}.0.0"), {"tag": tag})
        for n, tag in ((1, "a"), (1, "b"), (2, "b"))
    ]
    comparison = Comparison(
        stack, cluster, namespace, version, ("Job", "Pod", "ConfigMap", "ServiceAccount")
    )

    theirs, ours = comparison.both(steps)

    assert (theirs.failure, ours.failure) == ("", "")
    if version == "v4":  # At an install, it does not tell a chart of the chart's own CRDs.
        theirs.objects[0]["ConfigMap", "facts"]["data"]["own"] = "is true"
    # Helm leaves a hook that has no delete policy, and we leave none.
    del theirs.objects[-1]["ConfigMap", "announce"]
    assert ours.hooks[-1].pop() == ("DELETED", "ConfigMap", "announce")
    assert [len(events) for events in theirs.hooks] == [9, 10, 10, 4]
    assert ours.hooks == theirs.hooks
    for left, expected in zip(ours.objects, theirs.objects, strict=True):
        assert left.keys() == expected.keys()
        for key in left:
            assert yaml.safe_dump(left[key]) == yaml.safe_dump(expected[key])
    assert {kind for kind, _ in ours.objects[-1]} == {"CustomResourceDefinition", "ConfigMap"}
