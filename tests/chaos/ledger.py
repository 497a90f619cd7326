"""Follows every object by UID, so that a write or a deletion shows even if it is soon undone."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import urllib3

from tests.chaos.model import NAMESPACES, Content, Ref
from tests.chaos.objects import LISTS, content_of, generated_in, moment_of, owner_of, ref_of
from tests.support.cluster import condition


class Write(NamedTuple):
    """One that made an object, or changed its Content or its generated value."""

    ref: Ref
    uid: str
    owner: str | None
    content: Content
    generated: str | None
    moment: int
    watched: bool
    """If not, it was found by a list, and writes just before it may have gone unseen."""


class Deletion(NamedTuple):
    """It came between the moments `earliest` and `deleted`, which differ only after an outage."""

    ref: Ref
    uid: str
    owner: str | None
    created: int
    earliest: int
    deleted: int


class Report(NamedTuple):
    """An instance said that it is Ready and in sync, for the generation that it then had."""

    uid: str
    generation: int
    template_generation: int
    moment: int


@dataclass
class Entries:
    writes: list = field(default_factory=list)
    deletions: list = field(default_factory=list)
    reports: list = field(default_factory=list)


@dataclass
class _Known:
    created: int
    moment: int = 0
    owner: str | None = None
    last: Write | None = None
    going: bool = False


class Ledger:
    """A context manager. After a restart of the API server, it compares a new list by UID."""

    def __init__(self, stack, namespaces=(*NAMESPACES, ""), kinds=LISTS):
        plane = stack.control_plane
        self._url = plane.url
        self._http = urllib3.PoolManager(
            ca_certs=str(plane.certificate),
            headers={"Authorization": f"Bearer {plane.admin_token}"},
            maxsize=len(LISTS),
            retries=False,
        )
        self._namespaces = namespaces
        self._alive = {kind: {} for kind in kinds}
        self._entries = Entries()
        self._latest = 0
        self._changed = threading.Condition()
        self._closed = False

    def __enter__(self):
        for kind in self._alive:
            threading.Thread(target=self._follow, args=[kind], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed = True

    @property
    def moments(self):
        """That of each object's last write, by UID."""
        with self._changed:
            return {uid: each.moment for of in self._alive.values() for uid, each in of.items()}

    def take_entries(self):
        with self._changed:
            taken, self._entries = self._entries, Entries()
        return taken

    def wait_for_write(self, after, timeout):
        """Whether an object was created or changed after that moment."""
        with self._changed:
            return self._changed.wait_for(lambda: self._latest > after, timeout)

    def _follow(self, kind):
        path, labels = LISTS[kind]
        url, query, moment = self._url + path, {"labelSelector": labels}, 0
        while not self._closed:
            with suppress(urllib3.exceptions.HTTPError, OSError):
                answer = self._http.request("GET", url, fields=query, timeout=30)
                if answer.status == 200:
                    moment = self._compare(kind, answer.json(), moment)
                    for event in self._watch(url, query, moment):
                        moment = self._record(kind, event)
                elif answer.status == 404:
                    self._compare(kind, self._empty_list(), moment)
            time.sleep(0.2)

    def _empty_list(self):
        """Stands in for that of a kind whose CRD is gone."""
        return {"items": [], "metadata": {"resourceVersion": self._latest}}

    def _watch(self, url, query, moment):
        fields = query | {"watch": "true", "resourceVersion": str(moment)}
        with self._http.request("GET", url, fields=fields, preload_content=False) as answer:
            for line in answer if answer.status == 200 else []:
                if not line.endswith(b"\n") or (event := json.loads(line))["type"] == "ERROR":
                    return
                yield event

    def _compare(self, kind, listed, previous):
        moment = moment_of(listed)
        with self._changed:
            for item in listed["items"]:
                self._saw(kind, item, previous)
            for uid in self._alive[kind].keys() - {o["metadata"]["uid"] for o in listed["items"]}:
                self._goes(self._alive[kind].pop(uid), previous, moment)
        return moment

    def _record(self, kind, event):
        obj = event["object"]
        moment = moment_of(obj)
        with self._changed:
            if event["type"] != "DELETED":
                self._saw(kind, obj, moment)
            elif known := self._alive[kind].pop(obj["metadata"]["uid"], None):
                self._goes(known, moment, moment)
        return moment

    def _saw(self, kind, obj, earliest):
        uid, moment = obj["metadata"]["uid"], moment_of(obj)
        if (ref := ref_of(kind, obj, self._namespaces)) is None:
            if kind == "TemplateInstance" and (report := _report_in(obj)):
                self._entries.reports.append(report)
            return
        known = self._alive[kind].setdefault(uid, _Known(earliest))
        known.moment, known.owner = moment, owner_of(obj)
        value = content_of(obj), generated_in(obj)
        if known.last is None or value != (known.last.content, known.last.generated):
            known.last = Write(ref, uid, known.owner, *value, moment, earliest == moment)
            self._entries.writes.append(known.last)
        if "deletionTimestamp" in obj["metadata"]:
            self._goes(known, earliest, moment)
        self._latest = max(self._latest, moment)
        self._changed.notify_all()

    def _goes(self, known, earliest, latest):
        """What counts is the request to delete it, however long finalizers then take."""
        if not known.going:
            known.going = True
            facts = known.last.ref, known.last.uid, known.owner, known.created
            self._entries.deletions.append(Deletion(*facts, earliest, latest))


def _report_in(instance):
    metadata, status = instance["metadata"], instance.get("status", {})
    if (
        status.get("phase") == "Ready"
        and "deletionTimestamp" not in metadata
        and condition(instance, "Synced").get("reason") in ("SyncActive", "DriftFight")
        and status["observedGeneration"] == metadata["generation"]
        # A restored status speaks of another instance.
        and status["workflowID"].endswith(metadata["uid"])
    ):
        used = status["resolvedTemplateRef"]["generation"]
        return Report(metadata["uid"], metadata["generation"], used, moment_of(instance))
    return None
