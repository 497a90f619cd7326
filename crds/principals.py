"""Says as whom the objects of an instance are read and written."""

from dataclasses import dataclass
from typing import Self

from crds.base import Json
from crds.refs import ObjectRef

_ACCOUNT_PREFIX = "system:serviceaccount:"


@dataclass(frozen=True, slots=True)
class Principal:
    user: str
    """The API server knows it by this name. The operator, whose name varies, is `operator`."""

    @classmethod
    def of_account(cls, namespace: str, name: str) -> Self:
        return cls(f"{_ACCOUNT_PREFIX}{namespace}:{name}")

    @property
    def account(self) -> ObjectRef | None:
        if not self.user.startswith(_ACCOUNT_PREFIX):
            return None
        namespace, _, name = self.user.removeprefix(_ACCOUNT_PREFIX).partition(":")
        return ObjectRef("v1", "ServiceAccount", namespace, name)


OPERATOR = Principal("operator")
TENANT = Principal("template-operator:tenant")
"""Nobody can log in as this user. Its role holds in all namespaces, and we confine it to one."""


def named_account(
    apply_as: Json | None, template_namespace: str, instance_namespace: str, own_choice: str | None
) -> Principal | None:
    """Returns the account that `spec.applyAs` names. `own_choice` is the `serviceAccountRef`."""
    if not apply_as:
        return None
    if name := apply_as.get("serviceAccount"):
        return Principal.of_account(template_namespace, name)
    return Principal.of_account(
        instance_namespace, own_choice or apply_as["instanceServiceAccount"]
    )


def is_trusted(trusted: frozenset[str], namespace: str) -> bool:
    return not trusted.isdisjoint((namespace, "*"))
