"""Shorthands for the feature tests."""

import asyncio
import itertools
import json
from contextlib import contextmanager

import yaml
from temporalio.api.enums.v1 import EventType
from temporalio.client import Client

from tests.support.cluster import ApiError, condition
from tests.support.manifests import EVERYWHERE, GROUP, instance, manifest, template

UID_LABEL = f"{GROUP}/instance-uid"
INSTANCE_REF = f"{GROUP}/instance-ref"
KEEP = {f"{GROUP}/deletion-policy": "Orphan"}
RBAC = "rbac.authorization.k8s.io/v1"
HOLD = "example.com/hold"

_serial = itertools.count(1)


class Tenant:
    """One Template in the trusted namespace `platform`, named as the team's namespace is."""

    def __init__(self, cluster, namespace):
        self.cluster = cluster
        self.namespace = namespace

    def publish(self, *documents, **spec):
        spec.setdefault("targetNamespaces", EVERYWHERE)
        return self.cluster.apply(template(self.namespace, "platform", *documents, **spec))

    def bind(self, values=None, name="app", **spec):
        of = {"metadata": {"name": self.namespace, "namespace": "platform"}}
        return self.cluster.apply(instance(name, self.namespace, of, values, **spec))

    def run(self, *documents, values=None, **spec):
        """Publishes, binds and returns the Ready instance."""
        self.publish(*documents, **spec)
        return self.cluster.wait_ready(self.bind(values))

    def get(self, kind, name):
        return self.cluster.get(kind, name, self.namespace)

    def find(self, kind, name):
        return self.cluster.find(kind, name, self.namespace)

    def data(self, name):
        return self.get("ConfigMap", name)["data"]

    def wait_data(self, name, expected):
        self.cluster.wait_for(lambda: self.data(name) == expected)

    def fails(self, app, reason, type_="Ready"):
        """The condition's message, once it has that reason."""
        live = self.cluster.wait_reason(app, reason, type_)
        assert condition(live, type_)["status"] == "False"
        return condition(live, type_)["message"]

    def waits(self, app, reason, clue=""):
        """The live instance, once it waits with that reason and the clue is in its message."""

        def is_waiting():
            live = self.cluster.wait_reason(app, reason)
            return clue in condition(live)["message"] and live

        live = self.cluster.wait_for(is_waiting)
        assert (condition(live)["status"], live["status"]["phase"]) == ("Unknown", "Progressing")
        return live

    def events(self, reason):
        return [e for e in self.cluster.list("Event", self.namespace) if e["reason"] == reason]

    def remove(self, obj):
        self.cluster.delete(obj)
        self.cluster.wait_gone(obj)


class Workflows:
    def __init__(self, stack, cluster):
        self._address = stack.temporal.address
        self._cluster = cluster

    def events(self, obj):
        async def fetch(handle):
            return list((await handle.fetch_history()).events)

        return self._with_handle(obj, fetch)

    def steps(self, obj):
        """The names of the activities of the current run, local ones included."""
        names = []
        for event in self.events(obj):
            if event.event_type == EventType.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
                names.append(event.activity_task_scheduled_event_attributes.activity_type.name)
            elif "data" in event.marker_recorded_event_attributes.details:
                marker = event.marker_recorded_event_attributes.details["data"].payloads[0]
                names.append(json.loads(marker.data)["activity_type"])
        return names

    def wait_idle(self, obj):
        def step():
            return self._with_handle(obj, lambda handle: handle.query("current_step"))

        self._cluster.wait_for(lambda: step().startswith(("Waiting", "Polling", "Blocked")))

    def settle(self, app):
        """The instance after a whole pass that began after this call."""
        self.wait_idle(app)
        before = self.steps(app).count("render")
        touch(self._cluster, app)
        self._cluster.wait_for(lambda: self.steps(app).count("render") != before)
        self.wait_idle(app)
        return self._cluster.get(app)

    def _with_handle(self, obj, use):
        async def connected():
            client = await Client.connect(self._address)
            place = "{namespace}/{name}/{uid}".format(**obj["metadata"])
            return await use(client.get_workflow_handle(f"{obj['kind'].lower()}/{place}"))

        return asyncio.run(connected())


def touch(cluster, obj):
    annotations = {"reconcile.stakater.com/timestamp": str(next(_serial))}
    return cluster.patch(obj, {"metadata": {"annotations": annotations}})


def checkpoint(cluster):
    """What the watcher has left in its Lease."""
    lease = cluster.get("Lease", "template-operator", "template-operator")
    text = lease["metadata"].get("annotations", {}).get(f"{GROUP}/checkpoint", " {}")
    return {"positions": {}} | json.loads(text.partition(" ")[2])


def uid(obj):
    return obj["metadata"]["uid"]


def version(obj):
    return obj["metadata"]["resourceVersion"]


def set_finalizers(cluster, obj, *finalizers):
    return cluster.patch(obj, {"metadata": {"finalizers": list(finalizers)}})


def refusal(write):
    """The API server's message for a write that it must refuse."""
    try:
        write()
    except ApiError as error:
        return error.message
    raise AssertionError("the write was accepted")


def show(*names, name="shown"):
    """A ConfigMap with each of these parameters, as JSON."""
    lines = [f"  {each}: {{{{ .parameters.{each} | toJson | quote }}}}" for each in names]
    return "\n".join(
        ["apiVersion: v1", "kind: ConfigMap", f"metadata: {{name: {name}}}", "data:", *lines]
    )


def field_ref(name, api_version, kind, path, default=None, /, **ref):
    source = {"apiVersion": api_version, "kind": kind, "jsonPath": path, **ref}
    fallback = {} if default is None else {"defaultValue": default}
    return {"name": name, "valueFrom": {"objectFieldRef": source}, **fallback}


def key_ref(name, kind, source, key="key", default=None, **ref):
    field = {"Secret": "secretKeyRef", "ConfigMap": "configMapKeyRef"}[kind]
    fallback = {} if default is None else {"defaultValue": default}
    return {"name": name, "valueFrom": {field: {"name": source, "key": key, **ref}}, **fallback}


def output(name, api_version, kind, fields, source=None, **options):
    """`from` the object `source` or, without one, `fromAll`."""
    of = {"apiVersion": api_version, "kind": kind}
    form = {"from": of | {"name": source}} if source else {"fromAll": of}
    listed = [{"name": key, "jsonPath": path} for key, path in fields.items()]
    return {"name": name, **form, "fields": listed, **options}


def widget_definition(namespace, versions=("v1",), schema=None, **fields):
    """The CRD of Widget, in a group named after the namespace."""
    group = f"{namespace}.example.com"
    schema = schema or {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    served = [
        {"name": name, "served": True, "storage": i == 0, "schema": {"openAPIV3Schema": schema}}
        for i, name in enumerate(versions)
    ]
    names = {"kind": "Widget", "plural": "widgets"}
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": served}
    kind = ("apiextensions.k8s.io/v1", "CustomResourceDefinition")
    return manifest(*kind, f"widgets.{group}", spec=spec, **fields)


def open_to_tenants(cluster, group):
    """Adds the group's kinds to the built-in role `edit`, as a CRD's own chart would."""
    labels = {"rbac.authorization.k8s.io/aggregate-to-edit": "true"}
    cluster.apply(
        manifest(RBAC, "ClusterRole", group, labels=labels, rules=[rule(group, "*", "*")])
    )
    asked = {"group": group, "resource": "any", "verb": "get"}
    spec = {"user": "template-operator:tenant", "resourceAttributes": asked}
    review = manifest("authorization.k8s.io/v1", "SubjectAccessReview", None, spec=spec)
    cluster.wait_for(lambda: cluster.create(review)["status"]["allowed"])


@contextmanager
def widgets(cluster, namespace, scope="Namespaced", has_status=True):
    """Installs that CRD, as an operator would. Widgets then take a status as the test writes it."""
    definition = widget_definition(namespace)
    definition["spec"]["scope"] = scope
    if has_status:
        definition["spec"]["versions"][0]["subresources"] = {"status": {}}
    cluster.apply(definition)
    cluster.wait_for(lambda: cluster.list(f"{namespace}.example.com/v1/Widget") == [])
    yield
    cluster.delete(definition)


def widget(namespace, name="widget", api="v1", **fields):
    return manifest(f"{namespace}.example.com/{api}", "Widget", name, namespace, **fields)


def rule(group, resources, verbs):
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}


def binding(name, account_namespace, account, namespace=None):
    """Of the Role `name` in `namespace` or, without one, of the ClusterRole."""
    kind = "Role" if namespace else "ClusterRole"
    return manifest(
        RBAC,
        f"{kind}Binding",
        name,
        namespace,
        roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name},
        subjects=[{"kind": "ServiceAccount", "name": account, "namespace": account_namespace}],
    )


def grant(cluster, account_namespace, account, *rules):
    """Replaces all that the account may do, and returns once the API server goes by it."""
    name = f"{account_namespace}-{account}"
    marker = f"marker{next(_serial)}"
    cluster.apply(manifest("v1", "ServiceAccount", account, account_namespace))
    cluster.apply(manifest(RBAC, "ClusterRole", name, rules=[*rules, rule("", marker, "get")]))
    cluster.apply(binding(name, account_namespace, account))
    spec = {
        "user": f"system:serviceaccount:{account_namespace}:{account}",
        "resourceAttributes": {"resource": marker, "verb": "get"},
    }
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}
    cluster.wait_for(lambda: cluster.create(review | {"metadata": {}})["status"]["allowed"])


def kubeconfig_as(stack, namespace, account, folder):
    config = yaml.safe_load(stack.operator_kubeconfig.read_text())
    token = stack.kubectl("create", "token", account, "-n", namespace).strip()
    config["users"][0]["user"] = {"token": token}
    path = folder / f"{account}.kubeconfig"
    path.write_text(yaml.safe_dump(config))
    return path


def saved_parts(cluster, app):
    return cluster.list("Secret", "template-operator", f"{GROUP}/saved-render={uid(app)}")


def look_again(cluster, workflows, app, change):
    """Returns after the pass that `change` causes."""
    workflows.wait_idle(app)
    before = workflows.steps(app).count("apply")
    change()
    cluster.wait_for(lambda: workflows.steps(app).count("apply") > before)
    workflows.wait_idle(app)
