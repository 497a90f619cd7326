"""Watches ServiceAccounts once a Template writes as one, so that no pass has to read its own."""

from collections import Counter
from collections.abc import Callable, Iterable

from crds.base import Json
from crds.conditions import Reason
from crds.principals import Principal, named_account
from kube.client import Selection
from kube.watch import Listener
from watcher.directory import Directory
from watcher.known import KnownInstance, KnownTemplate
from watcher.mirror import Mirror
from workflows.signals import Cause


class Accounts:
    def __init__(
        self, directory: Directory, watch: Callable[[Selection, Listener], object]
    ) -> None:
        self._directory = directory
        self._watch = watch
        self._mirror: Mirror[Principal] | None = None
        self._existing: Counter[Principal] = Counter()
        """A list may show a new account before the loss of the old one of its name."""

    def template_changed(self, template: KnownTemplate) -> None:
        if template.apply_as and self._mirror is None:
            self._mirror = Mirror(_principal, self._changed, self.compare_with_statuses)
            self._watch(Selection("v1", "ServiceAccount", metadata_only=True), self._mirror)

    def existing_for(self, known: KnownInstance) -> str:
        """Returns the user name of the account that the instance writes as, if it exists."""
        account = self._account_of(known)
        return account.user if account and self._existing[account] else ""

    def compare_with_statuses(self) -> None:
        """Signals the instances whose account has come or gone while nobody was watching."""
        if self._mirror and self._mirror.complete:
            self._signal(
                known
                for known in self._directory.instances.values()
                if (account := self._account_of(known)) and known.phase
                if bool(self._existing[account]) == _misses_account(known)
            )

    def _account_of(self, known: KnownInstance) -> Principal | None:
        if (template := self._directory.template_of(known)) is None:
            return None
        homes = template.subject.namespace, known.subject.namespace
        return named_account(template.apply_as, *homes, known.own_account)

    def _changed(self, old: Principal | None, new: Principal | None) -> None:
        principal, directory = new or old, self._directory
        assert self._mirror and principal and principal.account
        self._existing[principal] += 1 if new else -1
        if not self._existing[principal]:
            del self._existing[principal]
        if not self._mirror.complete:
            return
        uids = set(directory.by_namespace[principal.account.namespace])
        for template in directory.templates.values():
            name = template.apply_as and template.apply_as.get("serviceAccount")
            if name and Principal.of_account(template.subject.namespace, name) == principal:
                uids.update(directory.by_template[template.place])
        near = (directory.instances[uid] for uid in uids)
        self._signal(known for known in near if self._account_of(known) == principal)

    def _signal(self, instances: Iterable[KnownInstance]) -> None:
        uids = [known.subject.uid for known in instances]
        self._directory.signal_instances(uids, Cause.CHANGE, "its ServiceAccount came or went")


def _principal(account: Json) -> Principal:
    return Principal.of_account(account["metadata"]["namespace"], account["metadata"]["name"])


def _misses_account(known: KnownInstance) -> bool:
    return known.reason == Reason.SERVICE_ACCOUNT_NOT_FOUND
