"""Adapts the operator's client to a user, who has other rights and must change nothing."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

from crds.base import Json
from crds.names import FIELD_MANAGER, INSTANCE_UID_LABEL
from crds.refs import INSTANCE, NAMESPACE, Identity, ObjectRef
from kube.client import Client
from kube.errors import Forbidden, ImpersonationForbidden, NotFound
from kube.impersonation import MARK_HEADER
from kube.transport import Headers, Query
from objects.estimate import estimate_apply
from template_operator.errors import CommandError
from template_operator.inspection.edits import is_locked_by_strict_policy
from template_operator.inspection.instances import refusal

UNVALIDATED = "validated only once what it needs is written"
_ESTIMATED = "estimated: the strict policy refuses your dry run"
_MADE_ANEW = "made anew, without its data, once its present instance has deleted it"
# A pass looks for these kinds before it renders.
_PRECONDITIONS = (INSTANCE, NAMESPACE, ("", "ServiceAccount"))


class MissingRight(CommandError):
    """This is no Forbidden, which would pass for the operator's and bring in defaultValue."""


def missing_right(error: Forbidden, does: str) -> MissingRight:
    return MissingRight(f"{refusal(error)}. diff {does} with your own rights.")


@dataclass(frozen=True)
class UserClient(Client):
    own_user: str | None = None
    """Any other `user` is one that the operator impersonates, whose rights are the same for all."""
    impersonable: set[str] = field(default_factory=set)
    """The user has been found able to act as these. For others, their own rights stand in."""

    async def may_impersonate(self, user: str) -> bool:
        if user not in self.impersonable:
            headers = {"Impersonate-User": user} | ({MARK_HEADER: "true"} if self.own_user else {})
            with suppress(ImpersonationForbidden):
                await self.transport.request("GET", "/version", headers=headers)
                self.impersonable.add(user)
        return user in self.impersonable

    def writing_as(self, user: str) -> Client:
        """With `--as`, the user stands in for the operator, whose mark a strict policy lets in."""
        if user not in self.impersonable:
            return self
        return replace(self, user=user, is_marked=self.own_user is not None)

    @property
    def as_itself(self) -> Client:
        return replace(self, user=self.own_user, is_marked=False)

    @property
    def plain(self) -> "UserClient":
        """Gives a client that raises Forbidden, for code that reads and knows what that means."""
        logins = self.user, self.is_marked, self.own_user, self.impersonable
        return UserClient(self.transport, self.discovery, *logins)


@dataclass(frozen=True)
class PreviewClient(UserClient):
    sources: dict[ObjectRef, Json] = field(default_factory=dict, repr=False)
    estimated: set[ObjectRef] = field(default_factory=set)
    vacated: frozenset[Identity] = frozenset()
    """These objects count as gone, since another instance in the same diff deletes them."""
    upcoming: dict[ObjectRef, Json] = field(default_factory=dict, repr=False)
    """The instance's parents would have written these objects by the time of its pass."""
    unvalidated: set[ObjectRef] = field(default_factory=set)

    def for_instance(self, upcoming: dict[ObjectRef, Json]) -> Self:
        return replace(
            self, upcoming=upcoming, impersonable=set(), estimated=set(), unvalidated=set()
        )

    def impersonating(self, namespace: str, service_account: str) -> Client:
        """An account that a parent has yet to create has no rights to try."""
        if ObjectRef("v1", "ServiceAccount", namespace, service_account) in self.upcoming:
            return self
        return super().impersonating(namespace, service_account)

    def note_on(self, ref: ObjectRef) -> str:
        if ref.identity in self.vacated:
            return _MADE_ANEW
        return _ESTIMATED if ref in self.estimated else UNVALIDATED * (ref in self.unvalidated)

    def source(self, ref: ObjectRef) -> Json | None:
        return self.upcoming.get(ref) or self.sources.get(ref)

    async def find(self, ref: ObjectRef) -> Json | None:
        if ref.group_kind in _PRECONDITIONS and ref in self.upcoming:
            return self.upcoming[ref]
        return await super().find(ref)

    async def get(self, ref: ObjectRef) -> Json:
        """This is how parameters read a source, so one in the files stands in for the live one."""
        if (source := self.source(ref)) is None:
            return await super().get(ref)
        await self.get_if_exists(ref)  # The reader must still have the right to read it.
        return source

    async def get_if_exists(self, ref: ObjectRef) -> Json | None:
        """Returns the live object, and never one from the files."""
        if ref.identity in self.vacated:
            return None
        try:
            return await super().get(ref)
        except NotFound:
            return None

    async def apply(
        self, obj: Json, *, dry_run: bool = False, manager: str = FIELD_MANAGER
    ) -> Json:
        """A strict policy refuses a user's dry run too, though only once it has proved valid."""
        if ObjectRef.of(obj).identity in self.vacated:
            return obj
        try:
            return await super().apply(obj, dry_run=dry_run, manager=manager)
        except NotFound:
            if ObjectRef("v1", "Namespace", "", ObjectRef.of(obj).namespace) not in self.upcoming:
                raise
            self.unvalidated.add(ObjectRef.of(obj))
            return obj
        except Forbidden as error:
            live = await self.get_if_exists(ObjectRef.of(obj))
            if live is None or not is_locked_by_strict_policy(live, error):
                raise
            self.estimated.add(ObjectRef.of(obj))
            return estimate_apply(live, obj)

    async def _send(
        self, method: str, path: str, query: Query | None, headers: Headers, body: Any = None
    ) -> Json:
        if method != "GET" and "dryRun" not in (query or {}):
            raise AssertionError(f"a preview must not {method} {path}")
        try:
            return await super()._send(method, path, query, headers, body)
        except Forbidden as error:
            if self._is_about_the_user(error) and not _is_search(query, headers):
                raise missing_right(error, "reads and dry-runs") from None
            raise

    def _is_about_the_user(self, error: Forbidden) -> bool:
        names_a_missing_rule = refusal(error) != str(error)
        if self.user is None or isinstance(error, ImpersonationForbidden):
            return names_a_missing_rule
        return self.user == self.own_user and f'User "{self.user}" cannot' in str(error)


def _is_search(query: Query | None, headers: Headers) -> bool:
    """Tells whether it is a search by label, which the steps know how to do without."""
    by_instance = INSTANCE_UID_LABEL in (query or {}).get("labelSelector", "")
    return by_instance or "PartialObjectMetadata" in headers["Accept"]
