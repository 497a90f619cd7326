"""Follows every object by UID, so that a deletion shows even if the name is soon in use again."""

import json
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import urllib3

from tests.chaos.model import KINDS, Ref
from tests.support.manifests import GROUP


class Deletion(NamedTuple):
    ref: Ref
    uid: str
    owner: str | None
    created: int
    deleted: int


class Ledger:
    """A context manager. After a restart of the API server, it compares a new list by UID."""

    def __init__(self, stack, namespaces):
        plane = stack.control_plane
        self._url = plane.url
        self._http = urllib3.PoolManager(
            ca_certs=str(plane.certificate),
            headers={"Authorization": f"Bearer {plane.admin_token}"},
            maxsize=len(KINDS),
            retries=False,
        )
        self._namespaces = namespaces
        self._alive = {kind: {} for kind in KINDS}
        self._deletions = []
        self._latest = 0
        self._changed = threading.Condition()
        self._closed = False

    def __enter__(self):
        for kind in KINDS:
            threading.Thread(target=self._follow, args=[kind], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed = True

    @property
    def alive(self):
        with self._changed:
            return {uid for known in self._alive.values() for uid in known}

    def take_deletions(self):
        with self._changed:
            taken, self._deletions = self._deletions, []
        return taken

    def wait_for_write(self, after, timeout):
        """Whether an object was created or changed after that moment."""
        with self._changed:
            return self._changed.wait_for(lambda: self._latest > after, timeout)

    def _follow(self, kind):
        url, moment = f"{self._url}/api/v1/{kind.lower()}s", 0
        while not self._closed:
            with suppress(urllib3.exceptions.HTTPError, OSError):
                if (answer := self._http.request("GET", url, timeout=30)).status == 200:
                    moment = self._compare(kind, answer.json(), moment)
                    for event in self._watch(url, moment):
                        moment = self._record(kind, event)
            time.sleep(0.05)

    def _watch(self, url, moment):
        fields = {"watch": "true", "resourceVersion": str(moment)}
        with self._http.request("GET", url, fields=fields, preload_content=False) as answer:
            for line in answer if answer.status == 200 else []:
                if not line.endswith(b"\n") or (event := json.loads(line))["type"] == "ERROR":
                    return
                yield event

    def _compare(self, kind, listed, previous):
        moment = int(listed["metadata"]["resourceVersion"])
        with self._changed:
            for item in listed["items"]:
                self._saw(kind, item["metadata"], previous)
            for uid in self._alive[kind].keys() - {o["metadata"]["uid"] for o in listed["items"]}:
                self._went(kind, uid, moment)
        return moment

    def _record(self, kind, event):
        metadata = event["object"]["metadata"]
        moment = int(metadata["resourceVersion"])
        with self._changed:
            if event["type"] == "DELETED":
                self._went(kind, metadata["uid"], moment)
            else:
                self._saw(kind, metadata, moment)
                self._latest = max(self._latest, moment)
                self._changed.notify_all()
        return moment

    def _saw(self, kind, metadata, created):
        if metadata["namespace"] in self._namespaces:
            uid, ref = metadata["uid"], Ref(kind, metadata["namespace"], metadata["name"])
            _, _, created = self._alive[kind].get(uid, (None, None, created))
            owner = metadata.get("labels", {}).get(f"{GROUP}/instance-uid")
            self._alive[kind][uid] = ref, owner, created

    def _went(self, kind, uid, moment):
        if known := self._alive[kind].pop(uid, None):
            ref, owner, created = known
            self._deletions.append(Deletion(ref, uid, owner, created, moment))
