"""Finds the objects of a deleted instance from which its own account has its rights."""

from collections.abc import Sequence

from activities.plan.fates import Fate, fate_of
from activities.target.target import Target
from crds.base import Json
from crds.instance import RenderedResource
from crds.refs import BINDINGS, ROLES, ObjectRef
from objects.ordering import role_of


async def own_rights(target: Target, entries: Sequence[RenderedResource]) -> list[Json]:
    """Returns the bindings that name the account, and their roles. They must be deleted last."""
    account = target.principal.account
    if account is None:
        return []
    found = await target.read([entry for entry in entries if entry.ref.group_kind in BINDINGS])
    bindings = [live for _, live, _ in found if live and _names(live, target, account)]
    roles = set(map(role_of, bindings))
    wanted = [e for e in entries if e.ref.group_kind in ROLES and e.ref.identity in roles]
    rights = [*bindings, *(live for _, live, _ in await target.read(wanted) if live)]
    return [live for live in rights if await fate_of(target, live, ()) == Fate.DELETE]


def _names(binding: Json, target: Target, account: ObjectRef) -> bool:
    home = ObjectRef.of(binding).namespace
    ours = {
        ("ServiceAccount", account.namespace, account.name),
        ("User", "", target.principal.user),
        ("Group", "", "system:serviceaccounts"),
        ("Group", "", f"system:serviceaccounts:{account.namespace}"),
    }
    return any(
        (kind, each.get("namespace", home) if kind == account.kind else "", each["name"]) in ours
        for each in binding.get("subjects") or ()
        for kind in [each["kind"]]
    )
