"""Marks the writes that we impersonate, and words the way out when RBAC refuses a request."""

from collections.abc import Mapping
from urllib.parse import quote

from crds.names import OPERATOR_EXTRA
from crds.principals import TENANT

MARK_HEADER = f"Impersonate-Extra-{quote(OPERATOR_EXTRA, safe='')}"

OWN_ROLE = "Add the rule {rule} to its role (chart value rbac.additionalRules)"
_ACCOUNT_ROLE = "To see all that the account needs, run template-operator rbac"
_TENANT_ROLE = (
    "A Template outside the trusted namespaces writes as the tenant identity. Give it spec.applyAs,"
    " move it to a trusted namespace, or add the rule {rule} to the chart value rbac.tenantRules"
)


def advice_for(headers: Mapping[str, str]) -> str:
    """Returns what to add to a refusal of this request. `{rule}` stands for the missing rule."""
    if "Impersonate-User" not in headers:
        return OWN_ROLE
    if headers["Impersonate-User"] == TENANT.user:
        return _TENANT_ROLE
    return _ACCOUNT_ROLE if MARK_HEADER in headers else ""
