"""An administrator's client on plain dicts. It shares no code with the operator's own.

Readers take a manifest, or a kind with a name and namespace. Writers take a manifest:

    made = cluster.apply(instance("app", namespace, "web"))
    cluster.wait_ready(made)
    cluster.patch(cluster.get("ConfigMap", "app", namespace), {"data": {"edited": "yes"}})

A kind is `Deployment` or, where that is ambiguous, `apps/v1/Deployment`.
"""

import json
import os
import subprocess
import time
from urllib.parse import quote, urlencode

import urllib3
import yaml

TIMEOUT = 45
_SHORTEST_POLL, _LONGEST_POLL = 0.08, 0.5
_PATCH_TYPES = {dict: "application/merge-patch+json", list: "application/json-patch+json"}
_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob")
_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class ApiError(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


def condition(obj, type_="Ready"):
    """The condition of that type, or {}."""
    conditions = obj.get("status", {}).get("conditions") or []
    return next((entry for entry in conditions if entry["type"] == type_), {})


def inventory(instance):
    """`status.renderedResources` by (kind, name)."""
    entries = instance.get("status", {}).get("renderedResources", [])
    return {(entry["kind"], entry["name"]): entry for entry in entries}


class Cluster:
    def __init__(self, stack):
        self._stack = stack
        self._http = urllib3.PoolManager(
            ca_certs=str(stack.control_plane.certificate), maxsize=8, timeout=60
        )
        self._token = stack.control_plane.admin_token
        self._kinds = {}
        self._last_read = None

    def get(self, what, name=None, namespace=None):
        self._last_read = self.request("GET", self._path(what, name, namespace))
        return self._last_read

    def find(self, what, name=None, namespace=None):
        """As `get`, but None for a missing object."""
        try:
            return self.get(what, name, namespace)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def list(self, kind, namespace=None, labels=""):
        found = self.request("GET", self._path(kind, None, namespace), labelSelector=labels)
        types = {"apiVersion": found["apiVersion"], "kind": found["kind"].removesuffix("List")}
        self._last_read = [types | item for item in found["items"]]
        return self._last_read

    def listable_kinds(self):
        """Each at its preferred version."""
        kinds = {}
        for api_version, _, resource in self._resources():
            if "list" in resource["verbs"]:
                kind = resource["responseKind"]["kind"]
                kinds.setdefault((api_version.rpartition("/")[0], kind), f"{api_version}/{kind}")
        return list(kinds.values())

    def events_since(self, kind, namespace, version):
        """What a watch from that resourceVersion gives within a second."""
        query = {"watch": "true", "resourceVersion": version, "timeoutSeconds": 1}
        url = (
            f"{self._stack.control_plane.url}{self._path(kind, None, namespace)}?{urlencode(query)}"
        )
        response = self._http.request(
            "GET", url, headers={"Authorization": f"Bearer {self._token}"}
        )
        events = list(map(json.loads, response.data.splitlines()))
        assert all(event["type"] != "ERROR" for event in events), events
        return events

    def create(self, obj, **query):
        path = self._path(_kind_of(obj), None, obj["metadata"].get("namespace"))
        return self.request("POST", path, obj, **query)

    def apply(self, obj, manager="test", **query):
        """Server-side and forced."""
        headers = {"Content-Type": "application/apply-patch+yaml"}
        query |= {"fieldManager": manager, "force": "true"}
        return self.request("PATCH", self._path(obj), obj, headers, **query)

    def patch(self, obj, changes, subresource="", **query):
        """A dict is a merge patch, a list a JSON patch."""
        path = f"{self._path(obj)}/{subresource}".rstrip("/")
        headers = {"Content-Type": _PATCH_TYPES[type(changes)]}
        return self.request("PATCH", path, changes, headers, **query)

    def patch_status(self, obj, status):
        return self.patch(obj, {"status": status}, "status")

    def delete(self, what, name=None, namespace=None, missing_ok=False):
        """Does not wait for finalizers."""
        try:
            self.request("DELETE", self._path(what, name, namespace))
        except ApiError as error:
            if not (missing_ok and error.status == 404):
                raise

    def request(self, method, path, body=None, headers=None, **query):
        response = self._http.request(
            method,
            f"{self._stack.control_plane.url}{path}?{urlencode(query)}",
            body=None if body is None else json.dumps(body),
            headers={
                "Authorization": f"Bearer {self._token}",
                "Content-Type": "application/json",
                "User-Agent": "test",
                **(headers or {}),
            },
        )
        is_json = "json" in response.headers.get("Content-Type", "")
        answer = response.json() if is_json else response.data.decode()
        if response.status >= 400:
            raise ApiError(response.status, answer["message"] if is_json else answer)
        return answer

    def kubectl(self, *arguments, stdin="", check=True):
        """What kubectl printed. With `check=False`, the CompletedProcess, whatever its status."""
        cache = {"KUBECACHEDIR": str(self._stack.state_dir / "kubectl-cache")}
        result = subprocess.run(
            [self._stack.bin_dir / "kubectl", *arguments],
            env=os.environ | self._stack.env | cache,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=2 * TIMEOUT,
        )
        if not check:
            return result
        assert result.returncode == 0, f"kubectl {arguments} failed: {result.stderr}"
        return result.stdout

    def wait_for(self, check, timeout=TIMEOUT):
        """The first truthy result of `check()`. A missing key, item or object means "not yet"."""
        __tracebackhide__ = True
        began = time.monotonic()
        while True:
            try:
                if outcome := check():
                    return outcome
            except (LookupError, AssertionError, ApiError) as error:
                if isinstance(error, ApiError) and error.status != 404:
                    raise
                outcome = error
            if (waited := time.monotonic() - began) > timeout:
                raise AssertionError(
                    f"still {outcome!r} after {timeout} s. Last read:\n{_brief(self._last_read)}"
                )
            # Less often as it goes on, since polling takes the CPU from what it waits for.
            time.sleep(min(max(waited / 6, _SHORTEST_POLL), _LONGEST_POLL))

    def wait_until(self, obj, check, timeout=TIMEOUT):
        """The live object, once `check(live)` is truthy."""
        __tracebackhide__ = True
        return self.wait_for(lambda: check(live := self.get(obj)) and live, timeout)

    def wait_reason(self, obj, reason, type_="Ready", timeout=TIMEOUT):
        """The live object, once that condition has that reason for its current generation."""
        __tracebackhide__ = True
        return self.wait_until(obj, lambda live: _has_reason(live, type_, reason), timeout)

    def wait_ready(self, instance, timeout=TIMEOUT):
        """The live instance, once Ready for its own and (if in sync) its Template's generation."""
        __tracebackhide__ = True
        return self.wait_until(instance, self._is_ready, timeout)

    def wait_exists(self, what, name=None, namespace=None, timeout=TIMEOUT):
        __tracebackhide__ = True
        return self.wait_for(lambda: self.get(what, name, namespace), timeout)

    def wait_gone(self, what, name=None, namespace=None, timeout=TIMEOUT):
        __tracebackhide__ = True
        self.wait_for(lambda: self.find(what, name, namespace) is None, timeout)

    def _is_ready(self, live):
        if not _has_reason(live, "Ready", "Reconciled"):
            return False
        entries = inventory(live).values()
        if any(e["kind"] in _WORKLOADS and e.get("pendingWrite") == "prune" for e in entries):
            return False  # A deleted workload stays until its Pods are gone.
        if condition(live, "Synced").get("reason") in ("Frozen", "Suspended"):
            return True
        used = live["status"]["resolvedTemplateRef"]
        template = self.request("GET", self._path("Template", used["name"], used["namespace"]))
        return used["generation"] == template["metadata"]["generation"]

    def _path(self, what, name=None, namespace=None):
        if isinstance(what, dict):
            metadata = what["metadata"]
            what, name, namespace = _kind_of(what), metadata["name"], metadata.get("namespace")
        if what not in self._kinds:
            # A new CRD takes a moment to be listed.
            self.wait_for(lambda: self._discover()[what], timeout=10)
        prefix, plural, namespaced = self._kinds[what]
        scope = f"/namespaces/{namespace}" if namespaced and namespace else ""
        return f"{prefix}{scope}/{plural}" + (f"/{quote(name, safe='')}" if name else "")

    def _discover(self):
        kinds = {}
        for api_version, root, resource in self._resources():
            kind, namespaced = resource["responseKind"]["kind"], resource["scope"] == "Namespaced"
            served = (f"{root}/{api_version}", resource["resource"], namespaced)
            kinds[f"{api_version}/{kind}"] = served
            kinds.setdefault(kind, served)
        self._kinds |= kinds
        return self._kinds

    def _resources(self):
        for root in ("/api", "/apis"):
            for group in self.request("GET", root, headers={"Accept": _DISCOVERY})["items"]:
                for version in group["versions"]:
                    name = group["metadata"].get("name", "")
                    api_version = f"{name}/{version['version']}".lstrip("/")
                    yield from ((api_version, root, each) for each in version.get("resources", []))


def _kind_of(obj):
    return f"{obj['apiVersion']}/{obj['kind']}"


def _has_reason(live, type_, reason):
    found = condition(live, type_)
    generation = live["metadata"].get("generation")
    return found.get("reason") == reason and found.get("observedGeneration") == generation


def _brief(state):
    def without_managed_fields(obj):
        return obj | {"metadata": {**obj["metadata"], "managedFields": "..."}}

    objects = state if isinstance(state, list) else [state] if state else []
    return yaml.safe_dump_all(map(without_managed_fields, objects), width=200)[:8000]
