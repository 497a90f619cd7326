"""Answers a chart's `lookup`. A chart is someone else's program, so trust shows it no more."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial

from activities.read.sources import reading_client
from activities.runtime.concurrency import each
from activities.runtime.failure import Failure, failing_as
from activities.target.target import Target
from crds.base import Json
from crds.conditions import Reason
from crds.instance import Lookup
from crds.names import is_operator_record
from crds.principals import OPERATOR
from crds.refs import NAMESPACE, Identity, ObjectRef
from kube.client import Client, Selection
from kube.discovery import is_path_segment
from kube.errors import Forbidden, ImpersonationForbidden, KindNotServed, NotFound, Unavailable
from objects.digests import digest_of
from objects.fields import content_of
from objects.ownership import owner_uid
from rendering.objects import is_secret, secret_values
from rendering.offload import in_thread_if, is_large
from rendering.sources import SourceMissing

_MOST_LOOKUPS = 500


class Lookups:
    """Acts as a SourceReader that notes each read, and gives the same answer each time.

    It sees the instance's namespace and the instance's own objects, as far as the target may, or
    else what the instance's `serviceAccountRef` may read. `earlier` are the last render's reads.
    """

    def __init__(self, target: Target, earlier: Iterable[Lookup] = ()) -> None:
        self._target, self._tools = target, target.tools
        self._instance = instance = target.owner
        self._has_account = instance.model.spec.service_account_ref is not None
        known = [*earlier, *(instance.status.lookups or ())]
        self._allowed_before = {_ref(lookup).identity for lookup in known if not lookup.denied}
        self._answers: dict[ObjectRef, tuple[list[Json], bool]] = {}
        self._asked: dict[ObjectRef, None] = {}

    @property
    def made(self) -> list[Lookup]:
        return [self._note(ref) for ref in self._asked]

    @property
    def found(self) -> list[Json]:
        return [obj for ref in self._asked for obj in self._answers[ref][0]]

    @property
    def asked(self) -> set[Identity]:
        return {ref.identity for ref in self._asked}

    @property
    def own_found(self) -> set[Identity]:
        return {ObjectRef.of(obj).identity for obj in self.found if self._is_own(obj)}

    async def secrets(self) -> list[str]:
        return await in_thread_if(is_large(self.found), secret_values, self.found)

    async def digest(self) -> str:
        """Covers all that was found. That includes Secrets, so only a saved render may hold it."""
        contents = [
            [self._note(ref).denied, *map(content_of, self._answers[ref][0])] for ref in self._asked
        ]
        return await in_thread_if(is_large(contents), digest_of, contents)

    async def repeat(self, lookups: Sequence[Lookup]) -> None:
        """Makes these reads again, in place of those so far. Raises Failure."""
        refs = [_ref(lookup) for lookup in lookups]
        await each(refs, self._read)
        self._asked = dict.fromkeys(refs)

    def without_own(self, written: Iterable[Json]) -> "Lookups | None":
        """Returns these answers as they were before `written` was, or None if none differs."""
        by_identity = {ObjectRef.of(obj).identity: obj for obj in written}

        def is_as_written(live: Json) -> bool:
            obj = by_identity.get(ObjectRef.of(live).identity)
            return bool(obj and _data_of(obj) <= _data_of(live))

        return self.with_own(is_as_written, {})

    def with_own(
        self, is_meant: Callable[[Json], bool], data: Mapping[Identity, Json | None]
    ) -> "Lookups | None":
        """Returns these answers with other `data` in some of our objects, or else without them.

        None if no answer has such an object.
        """

        def changed(found: Iterable[Json]) -> Iterator[Json]:
            for obj in found:
                if not (self._is_own(obj) and is_meant(obj)):
                    yield obj
                elif other := data.get(ObjectRef.of(obj).identity):
                    yield obj | {"data": other}

        if not any(self._is_own(obj) and is_meant(obj) for obj in self.found):
            return None
        other = self.copy()
        other._answers = {
            ref: (list(changed(found)), is_denied)
            for ref, (found, is_denied) in self._answers.items()
        }
        return other

    def copy(self) -> "Lookups":
        """Returns a reader that gives the same answers, and notes its reads apart from these."""
        other = Lookups(self._target)
        other._answers, other._allowed_before = self._answers, self._allowed_before
        return other

    def answers(self) -> list[Json]:
        """Returns what the last render was told, for `answering`."""
        return [
            {"ref": asdict(ref), "found": list(map(content_of, self._answers[ref][0]))}
            for ref in self._asked
        ]

    def answering(self, answers: Iterable[Json]) -> "Lookups":
        """Returns a reader that gives those earlier answers again."""
        other = self.copy()
        other._answers = self._answers | {
            ObjectRef(**each["ref"]): (each["found"], False) for each in answers
        }
        return other

    def begin_render(self) -> None:
        self._asked = {}

    async def is_namespaced(self, api_version: str, kind: str) -> bool:
        try:
            return (await self._tools.kube.discovery.resource(api_version, kind)).namespaced
        except KindNotServed as error:
            raise SourceMissing(str(error)) from None

    async def namespaces(self, label_selector: str) -> list[Json]:
        return await self.list("v1", "Namespace", None)

    async def get(self, api_version: str, kind: str, namespace: str, name: str) -> Json:
        if not (found := await self._ask(api_version, kind, namespace, name)):
            raise SourceMissing(name)
        return found[0]

    async def _ask(self, api_version: str, kind: str, namespace: str, name: str) -> list[Json]:
        with failing_as(Reason.TEMPLATE_EXECUTION_FAILED, f"can't look up {kind} objects"):
            is_namespaced = await self.is_namespaced(api_version, kind)
        if (
            (name and not is_path_segment(name))
            or (name and is_namespaced and not namespace)
            or (namespace and not is_path_segment(namespace))
        ):
            return []
        ref = ObjectRef(api_version, kind, namespace if is_namespaced else "", name)
        if len(self._answers) >= _MOST_LOOKUPS and ref not in self._answers:
            raise Failure(
                Reason.TEMPLATE_EXECUTION_FAILED,
                f"the chart makes more than {_MOST_LOOKUPS} lookups",
            )
        found = await self._read(ref)
        self._asked[ref] = None
        return found

    async def _read(self, ref: ObjectRef) -> list[Json]:
        if ref not in self._answers:
            with failing_as(Reason.TEMPLATE_EXECUTION_FAILED, f"can't look up {_place(ref)}"):
                found, is_denied = await self._read_within_bounds(ref)
            if is_denied and ref.identity in self._allowed_before:
                message = f"the chart may no longer look up {_place(ref)}; give that right back"
                raise Failure(Reason.TEMPLATE_EXECUTION_FAILED, message, outage=True)
            is_hidden = partial(is_operator_record, ref.api_version, ref.kind)
            visible = [obj for obj in found if not is_hidden(obj["metadata"]["name"])]
            self._answers[ref] = visible, is_denied
        return self._answers[ref][0]

    async def _read_within_bounds(self, ref: ObjectRef) -> tuple[list[Json], bool]:
        """Returns what may be seen, and whether that is less than was asked for."""
        kube, subject = self._target.kube, self._instance.subject
        if self._has_account:
            kube = await reading_client(self._tools, self._instance)
        is_home = subject.namespace == (ref.name if ref.group_kind == NAMESPACE else ref.namespace)
        try:
            if self._has_account or is_home:
                return await _fetch(kube, ref), False
            labelled = await _fetch(kube, ref, self._target.selector) if self._may_own(ref) else []
            found = list(filter(self._is_own, labelled))
            is_everywhere = not (ref.name or ref.namespace)
            if is_everywhere and await self.is_namespaced(ref.api_version, ref.kind):
                found += await _fetch(kube, replace(ref, namespace=subject.namespace))
            return list({ObjectRef.of(obj): obj for obj in found}.values()), True
        except ImpersonationForbidden as error:
            raise Failure(Reason.IMPERSONATION_NOT_PERMITTED, str(error), outage=True) from None
        except Forbidden as error:
            if not self._has_account and ref.gvk in (self._instance.status.tracked_gvks or ()):
                raise Unavailable(str(error)) from None  # One of our own objects may be hidden.
            return [], True

    def _may_own(self, ref: ObjectRef) -> bool:
        """An account need not ask, and be refused, where the inventory has no object."""
        refs = (entry.ref for entry in self._instance.inventory.entries)
        return self._target.principal == OPERATOR or any(
            each.group_kind == ref.group_kind and ref.namespace in ("", each.namespace)
            for each in refs
            if ref.namespace or each.namespace != self._instance.subject.namespace
        )

    def _is_own(self, obj: Json) -> bool:
        return owner_uid(obj) == self._instance.subject.uid

    def _note(self, ref: ObjectRef) -> Lookup:
        found, is_denied = self._answers[ref]
        others = [
            obj["metadata"].get("resourceVersion") if is_secret(obj) else content_of(obj)
            for obj in found
            if not self._is_own(obj)
        ]
        return Lookup(
            api_version=ref.api_version,
            kind=ref.kind,
            namespace=ref.namespace or None,
            name=ref.name or None,
            denied=is_denied or None,
            digest=digest_of(others)[:12] if others else None,
        )

    # This comes last, because below it the name `list` would mean this method.
    async def list(
        self, api_version: str, kind: str, namespace: str | None, label_selector: str = ""
    ) -> list[Json]:
        return await self._ask(api_version, kind, namespace or "", "")


async def lookups_hold(target: Target) -> bool:
    """Tells whether the chart's reads in the status would find the same of others' objects now."""
    if not (recorded := target.owner.status.lookups):
        return True
    lookups = Lookups(target)
    await lookups.repeat(recorded)
    return lookups.made == recorded


def out_of_bounds(lookups: Iterable[Lookup], own: set[Identity]) -> list[str]:
    """An instance may look up an object of its own anywhere, even before it exists."""
    return [
        _place(_ref(lookup))
        for lookup in lookups
        if lookup.denied and _ref(lookup).identity not in own
    ]


async def _fetch(kube: Client, ref: ObjectRef, labels: str = "") -> list[Json]:
    try:
        if ref.name:
            return [await kube.get(ref)]
        return await kube.list(Selection(ref.api_version, ref.kind, ref.namespace or None, labels))
    except (NotFound, KindNotServed):
        return []


def _data_of(obj: Json) -> set[str]:
    if is_secret(obj):
        return set(secret_values([obj]))
    data = obj.get("data")
    return set(map(repr, data.items())) if isinstance(data, dict) else set()


def _ref(lookup: Lookup) -> ObjectRef:
    return ObjectRef(lookup.api_version, lookup.kind, lookup.namespace or "", lookup.name or "")


def _place(ref: ObjectRef) -> str:
    where = f" in {ref.namespace}" if ref.namespace else ""
    return str(ref) if ref.name else f"all {ref.kind} objects{where}"
