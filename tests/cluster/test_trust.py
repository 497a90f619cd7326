"""What Templates and instances outside the trusted namespaces may do."""

import pytest

from tests.cluster.support import RBAC, field_ref, key_ref, show
from tests.support.manifests import config_map, instance, manifest, secret, template

BY_NAME = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .parameters.name }}"
SMUGGLED = "x\n---\napiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: smuggled"


@pytest.mark.parametrize(
    "outside", [config_map("a", "platform"), manifest(RBAC, "ClusterRole", "mine")]
)
def test_an_untrusted_template_stays_in_the_instances_namespace(team, cluster, outside):
    own = cluster.apply(template("own", team.namespace, config_map("inside"), outside))
    app = cluster.apply(instance("app", team.namespace, own))
    assert "--trusted-namespaces" in team.fails(app, "ScopeNotPermitted", "Applied")
    assert not team.find("ConfigMap", "inside") and not cluster.find(outside)


@pytest.mark.parametrize(
    "source",
    [
        key_ref("a", "Secret", "private", namespace="platform"),
        field_ref("a", "v1", "Secret", ".data.key", name="private", namespace="platform"),
        field_ref("a", "v1", "Secret", ".items[*].data.key"),
        field_ref("a", "v1", "Secret", ".items[*].data.key", namespaceSelector={}),
        field_ref("a", "v1", "Namespace", ".metadata.uid", name="platform"),
    ],
)
def test_only_a_trusted_instance_reads_beyond_its_namespace(team, cluster, source):
    cluster.apply(secret("private", "platform"))
    published = team.publish(show("a", name=team.namespace), parameters=[{"name": "a"}])
    team.fails(team.bind(parameters=[source]), "ParameterAccessDenied")
    trusted = cluster.apply(instance(team.namespace, "provider", published, parameters=[source]))
    team.remove(cluster.wait_ready(trusted))


def test_a_line_break_adds_no_object_unless_the_parameter_is_raw(team, cluster):
    team.publish(BY_NAME, parameters=[{"name": "name"}])
    app = team.bind({"name": SMUGGLED})
    assert "name" in team.fails(app, "UnsafeParameter", "ParametersValid")

    cluster.apply(config_map("source", team.namespace, {"key": SMUGGLED}))
    app = team.bind(parameters=[key_ref("name", "ConfigMap", "source")])
    team.fails(app, "UnsafeParameter")
    assert not team.find("ServiceAccount", "smuggled") and not team.find("ConfigMap", "x")

    team.publish(BY_NAME, parameters=[{"name": "name", "raw": True}])
    cluster.wait_exists("ServiceAccount", "smuggled", team.namespace)


def test_a_certificate_in_a_block_scalar_is_fine(team):
    pem = "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----"
    text = f"{BY_NAME}\ndata:\n  pem: |-{{{{ .parameters.pem | nindent 4 }}}}"
    team.run(text, parameters=[{"name": "name"}, {"name": "pem"}], values={"name": "a", "pem": pem})
    assert team.data("a") == {"pem": pem}
