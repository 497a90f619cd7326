"""Charts of our own, and what runs them."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.cluster.support import uid
from tests.support.helm_repositories import package_chart
from tests.support.manifests import config_map, job, stream

HOOK = "helm.sh/hook"


def hook(obj, events, weight=None, policy=None):
    annotations = {HOOK: events, f"{HOOK}-weight": weight, f"{HOOK}-delete-policy": policy}
    annotations = {key: str(value) for key, value in annotations.items() if value is not None}
    return obj | {
        "metadata": obj["metadata"]
        | {"annotations": obj["metadata"].get("annotations", {}) | annotations}
    }


def task(name, events, weight=None, policy=None, image="task:{{ .Values.tag }}", **spec):
    return hook(job(name, image, **spec), events, weight, policy)


def facts(name="facts", **more):
    data = {"tag": "is {{ .Values.tag }}", "install": "is {{ .Release.IsInstall }}"}
    return config_map(name, data=data | more)


def finish(team, name):
    """Lets a hook with a slow image succeed."""
    selector = f"controller-uid={uid(team.get('Job', name))}"
    [pod] = team.cluster.wait_for(lambda: team.cluster.list("Pod", team.namespace, selector))
    team.cluster.patch(
        pod, [{"op": "replace", "path": "/spec/containers/0/image", "value": "fast"}]
    )


class Charts:
    """Publishes charts named `app`, and the team's Template for them. `tag` is their one value."""

    def __init__(self, team, repository, folder):
        self._team = team
        self._repository = repository
        self._folder = folder

    def add(self, *documents, version="1.0.0", files=None, name="app"):
        files = {"templates/all.yaml": stream(*documents)} | (files or {})
        archive = package_chart(self._folder, name, files, version)
        self._repository.add(archive)
        return archive

    def spec(self, version="1.0.0", name="app", helm_version="v3", **helm):
        values = "tag: {{ quote .parameters.tag }}"
        helm |= {
            "chart": self._repository.chart(name, version),
            "valuesTemplate": values,
            "version": helm_version,
        }
        return {
            "helm": helm,
            "parameters": [{"name": "tag", "value": "1"}, {"name": "unused", "value": ""}],
        }

    def publish(self, version="1.0.0", mode="revert", **helm):
        return self._team.publish(mode=mode, **self.spec(version, **helm))


class Recorder:
    """Follows the creations and deletions of some kinds in a namespace, in the order of etcd."""

    def __init__(self, cluster, namespace, *kinds):
        self._cluster = cluster
        self._namespace = namespace
        self._kinds = kinds
        self._since = cluster.request("GET", "/api/v1/namespaces", limit=1)["metadata"][
            "resourceVersion"
        ]

    def take(self, only=lambda obj: True):
        """Those since the last call, as `("ADDED", "Job", "migrate")`."""
        now = self._cluster.request("GET", "/api/v1/namespaces", limit=1)["metadata"][
            "resourceVersion"
        ]
        since = partial(self._cluster.events_since, namespace=self._namespace, version=self._since)
        with ThreadPoolExecutor(len(self._kinds)) as threads:
            events = [event for found in threads.map(since, self._kinds) for event in found]
        events = [e for e in events if e["type"] in ("ADDED", "DELETED") and only(e["object"])]
        numbered = [
            (
                int(e["object"]["metadata"]["resourceVersion"]),
                e["type"],
                e["object"]["kind"],
                e["object"]["metadata"]["name"],
            )
            for e in events
        ]
        self._since = now
        return [tuple(rest) for number, *rest in sorted(numbered) if number <= int(now)]


def is_hook(obj):
    return HOOK in obj["metadata"].get("annotations", {})
