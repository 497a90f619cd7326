"""What can go wrong with a request, as types, so that callers never read an error's text."""

import json
import re

import orjson

from crds.base import Json
from kube.impersonation import OWN_ROLE


class KubeError(Exception):
    """The text may quote the object that was sent, and the live one.

    A verb that takes the live object masks its values. After any other write, the caller must mask
    the text before it is shown or stored.
    """


class NotConfigured(KubeError):
    """There is no usable kubeconfig, and this is not a pod."""


class Unavailable(KubeError):
    """An outage: 429, 5xx, a timeout, no connection. It says nothing about the object."""


class Unauthorized(Unavailable):
    """The credentials were not accepted."""


class WebhookDown(Unavailable):
    """An admission webhook could not be called."""


class Expired(KubeError):
    """The resourceVersion of a watch or a paged list is too old."""


class NotFound(KubeError):
    """The named object does not exist."""


class KindNotServed(KubeError):
    """The cluster does not serve this kind at this version."""


class Conflict(KubeError):
    """A precondition on the UID or resourceVersion failed."""


class AlreadyExists(Conflict):
    """A create has passed validation and admission, and found its name taken."""


class Rejected(KubeError):
    """Validation or admission refused the request."""


class UnknownFields(Rejected):
    """The object has fields that its kind lacks. Only the answer to a create lists their paths."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.fields = [re.sub(r"\\(.)", r"\1", path) for path in _UNKNOWN_FIELD.findall(message)]


class Invalid(Rejected):
    """The object breaks the rules of its kind."""

    def __init__(self, message: str, fields: list[str]) -> None:
        super().__init__(message)
        self.fields = fields


class Immutable(Invalid):
    """The update changes a field that is fixed at creation."""


class Forbidden(Rejected):
    """RBAC, or admission that answers 403, refused the request."""


class NamespaceTerminating(Forbidden):
    """Nothing new may be created in the namespace."""


class QuotaExceeded(Forbidden):
    """A ResourceQuota has no room for the object."""


class ImpersonationForbidden(Forbidden):
    """We may not act as that user."""


# Server-side apply answers these mistakes in a manifest with a 500.
_BAD_MANIFEST = ("failed to create typed patch object", "failed to convert new object")
_UNKNOWN_FIELD = re.compile(r'unknown field "((?:[^"\\]|\\.)*)"')
_RBAC_DENIAL = re.compile(r'cannot (\w+) resource "([^"]+)" in API group "([^"]*)"')
_RULE_VERBS = '["get", "list", "watch", "create", "patch", "delete"]'
# The API server has no code for this, and words it differently for each kind.
_IMMUTABLE = re.compile(
    r"immutable|cannot change roleRef|may not change once set|may not be changed in an update"
    r"|updates to (statefulset spec for fields other than|\w+ are forbidden)"
    r"|pod updates may not (change|add or remove)",
    re.IGNORECASE,
)
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
# Older servers compare two Pods in Go's syntax, and cut a changed string into pieces that are too
# short to be recognised as a secret's.
_CUT_STRING = re.compile(r'(?<=strings\.Join\(\{).*?(?=\}, "(?:\\n)?"\)|\Z)', re.DOTALL)
_REPEATED_KEY = (
    ". A server-side apply takes each key of such a list once: remove one of the two items, or"
    " replace the list with a patch in objectRules"
)
_LONGEST_VALUE = 120
_BY_CODE = {401: Unauthorized, 409: Conflict, 410: Expired, 408: Unavailable, 429: Unavailable}


def error_from_response(code: int, body: bytes, *, advice: str = OWN_ROLE) -> KubeError:
    try:
        status = orjson.loads(body)
    except orjson.JSONDecodeError:
        status = None
    if not isinstance(status, dict):
        status = {"message": body[:200].decode(errors="replace").strip()}
    return error_from_status(status | {"code": code}, advice=advice)


def error_from_status(status: Json, *, advice: str = OWN_ROLE) -> KubeError:
    code: int = status.get("code") or 500
    message = str(status.get("message") or f"HTTP {code}")
    if "admission webhook" in message and "denied the request" in message:
        # A webhook picks its own code. Its 404 must not read as "the object is gone".
        return Rejected(message)
    details = status.get("details") or {}
    if code == 404:
        return NotFound(message) if details.get("name") else KindNotServed(message)
    if any(cause.get("reason") == "NamespaceTerminating" for cause in details.get("causes") or []):
        return NamespaceTerminating(message)
    if code == 422:
        causes = details.get("causes") or []
        for text in (str(cause.get("message", "")) for cause in causes):
            message = message.replace(text, _without_long_value(text))
        message = _CUT_STRING.sub("***", message)
        is_immutable = _IMMUTABLE.search(_QUOTED.sub("", message))
        return (Immutable if is_immutable else Invalid)(
            message, [cause.get("field", "") for cause in causes]
        )
    if code == 403:
        return _forbidden(message, advice)
    if code == 409 and status.get("reason") == "AlreadyExists":
        return AlreadyExists(message)
    if code >= 500 and 'failed calling webhook "' in message:
        return WebhookDown(message)
    if code in _BY_CODE:
        return _BY_CODE[code](message)
    if "Too large resource version" in message:
        return Expired(message)
    if code >= 500 and not any(mistake in message for mistake in _BAD_MANIFEST):
        return Unavailable(message)
    if "field not declared in schema" in message or _UNKNOWN_FIELD.search(message):
        return UnknownFields(message)
    return Rejected(message + _REPEATED_KEY * ("duplicate entries for key" in message))


def is_from_admission(error: KubeError) -> bool:
    """Whether a webhook, a policy, a quota or a limit is in the way, rather than the object."""
    text = str(error)
    if isinstance(error, Forbidden):
        return not isinstance(error, NamespaceTerminating) and not _RBAC_DENIAL.search(text)
    return isinstance(error, WebhookDown) or is_verdict(error)


def is_taken(error: KubeError) -> bool:
    """Whether another Service has the port or the address."""
    return "already allocated" in str(error)


def is_missing_right(error: KubeError) -> bool:
    """Whether RBAC has refused, which happens before anyone has read the object."""
    text = str(error)
    return (
        isinstance(error, Forbidden) and bool(_RBAC_DENIAL.search(text)) and not is_verdict(error)
    )


def is_verdict(error: KubeError) -> bool:
    """Whether the text is by a webhook or a policy, which may quote whatever it can read."""
    return bool(re.search(r"admission webhook|ValidatingAdmissionPolicy '", str(error)))


def _without_long_value(cause: str) -> str:
    """A cause is a label, the value and the reason. A whole Pod spec would bury the reason."""
    label, _, rest = cause.partition(": ")
    end = _end_of_value(rest) if label.endswith(" value") else 0
    return f"{label}: (a long value){rest[end:]}" if end > _LONGEST_VALUE else cause


def _end_of_value(text: str) -> int:
    try:
        return json.JSONDecoder().raw_decode(text)[1]
    except (ValueError, RecursionError):  # Go's syntax, which older servers print.
        return max(text.rfind("}: "), text.rfind('": ')) + 1


def _forbidden(message: str, advice: str) -> Forbidden:
    denial = _RBAC_DENIAL.search(message)
    if denial is None:
        return QuotaExceeded(message) if "exceeded quota" in message else Forbidden(message)
    verb, resource, group = denial.groups()
    is_impersonation = verb == "impersonate"
    verbs, advice = ('["impersonate"]', OWN_ROLE) if is_impersonation else (_RULE_VERBS, advice)
    rule = f'{{apiGroups: ["{group}"], resources: ["{resource}"], verbs: {verbs}}}'
    text = f"{message}. {advice.format(rule=rule)}" if advice else message
    return ImpersonationForbidden(text) if is_impersonation else Forbidden(text)
