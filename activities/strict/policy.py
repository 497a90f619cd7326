"""The ValidatingAdmissionPolicy that locks a strict Template's objects, or a set's instances."""

import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

import re2

from crds import names
from crds.base import Json
from crds.refs import ObjectRef, Subject
from objects.policies import MANAGED_BY, policy_refs
from objects.set_marks import set_labels
from rendering.ignore_fields import ANY, parse_path, paths_in_secrets
from rendering.patches import Match

PROBE_ANNOTATION = f"{names.GROUP}/policy-probe"

_FREE_METADATA = (
    "finalizers ownerReferences managedFields generation resourceVersion"
    " deletionTimestamp deletionGracePeriodSeconds creationTimestamp selfLink uid"
)
_ALWAYS_FREE: list[tuple[object, ...]] = [
    ("status",),
    *(("metadata", key) for key in _FREE_METADATA.split()),
    ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"),
    # The held orphans of a child instance can be approved, whatever its parent's mode.
    ("metadata", "annotations", names.APPROVE_PRUNE_ANNOTATION),
]


# These ask an instance for a pass, and change none of its inputs.
_REQUESTS = [
    ("metadata", "annotations", key)
    for key in (names.RECONCILE_ANNOTATION, names.ROTATE_ANNOTATION)
]


class Policy(NamedTuple):
    objects: list[Json]
    """These are the policy and its binding."""
    labels: dict[str, str]
    """It guards the objects that have these."""
    probe: str
    """Only this version of the policy refuses an edit that carries the probe, which shows when the
    API server has begun to act on it."""


class _Free(NamedTuple):
    """A path that others may change."""

    steps: tuple[object, ...]
    when: str = ""
    """CEL for the objects in which they may. Empty for all."""

    @property
    def rest(self) -> "_Free":
        return _Free(self.steps[1:], self.when)


def strict_policy(
    template: Subject,
    ignore_fields: Sequence[str],
    operator: str,
    by_rule: Sequence[tuple[Match, Sequence[str]]] = (),
) -> Policy:
    variables = [{"name": "exempt", "expression": _exempt(operator)}]
    ignored = [(path, "") for path in ignore_fields]
    for number, (match, paths) in enumerate(by_rule):
        variables.append({"name": f"rule{number}", "expression": _takes(match)})
        ignored += [(path, f"variables.rule{number}") for path in paths]
    labels = {names.TEMPLATE_UID_LABEL: template.uid}
    validations = _validations(template, ignored)
    return _policy(template, names.ENFORCES_ANNOTATION, labels, variables, validations)


def set_policy(the_set: Subject, operator: str) -> Policy:
    """Locks a set's instances against all who may not edit the set."""
    may_edit = (
        f"authorizer.group({_literal(names.GROUP)}).resource('templateinstancesets')"
        f".namespace({_literal(the_set.namespace)}).name({_literal(the_set.name)})"
        ".check('patch').allowed()"
    )
    stamp = f"oldObject.metadata.?annotations[?{_literal(names.SET_STAMP_ANNOTATION)}].orValue('')"
    is_its_own = f"{stamp}.startsWith(request.namespace + '/' + oldObject.metadata.name + ' ')"
    exempt = f"{_is_system(operator)} || !{is_its_own} || {may_edit}"
    # Through an owner reference, the garbage collector would delete the instance for anyone.
    free = [_Free(path) for path in (*_ALWAYS_FREE, *_REQUESTS) if path[-1] != "ownerReferences"]
    locked = f"{names.SET_KIND} {the_set} manages this instance: ask someone who may edit the set"
    check = f"request.operation == 'UPDATE' && {_same('object', 'oldObject', free, 0)}"
    validation = {"expression": f"variables.exempt || ({check})", "message": locked}
    variables = [{"name": "exempt", "expression": exempt}]
    validations = [validation | {"reason": "Forbidden"}]
    return _policy(the_set, names.LOCKS_ANNOTATION, set_labels(the_set), variables, validations)


def _policy(
    subject: Subject,
    mark: str,
    labels: dict[str, str],
    variables: list[Json],
    validations: list[Json],
) -> Policy:
    """The annotation `mark` names the subject, so that the watcher can signal its workflow."""
    probe = hashlib.sha256(json.dumps([variables, validations]).encode()).hexdigest()[:16]
    rule = {
        "apiGroups": ["*"],
        "apiVersions": ["*"],
        "resources": ["*"],
        "operations": ["UPDATE", "DELETE"],
    }
    policy, binding = policy_refs(subject)
    policy_spec = {
        "failurePolicy": "Fail",
        "matchConstraints": {
            "objectSelector": {"matchLabels": labels},
            "resourceRules": [rule],
        },
        "variables": variables,
        "validations": [_refuse_probe(probe), *validations],
    }
    binding_spec = {"policyName": policy.name, "validationActions": ["Deny"]}
    marks = {mark: f"{subject}/{subject.uid}"}
    objects = [_object(policy, marks, policy_spec), _object(binding, marks, binding_spec)]
    return Policy(objects, labels, probe)


def _object(ref: ObjectRef, annotations: dict[str, str], spec: Json) -> Json:
    metadata = {"name": ref.name, "labels": dict([MANAGED_BY]), "annotations": annotations}
    return {"apiVersion": ref.api_version, "kind": ref.kind, "metadata": metadata, "spec": spec}


def _is_system(operator: str) -> str:
    users = _literal([operator, "system:kube-controller-manager", "system:kube-scheduler"])
    return (
        f"request.userInfo.username in {users}"
        " || (has(request.userInfo.extra)"
        f" && {_literal(names.OPERATOR_EXTRA)} in request.userInfo.extra)"
        " || (has(request.userInfo.groups)"
        " && 'system:serviceaccounts:kube-system' in request.userInfo.groups)"
    )


def _exempt(operator: str) -> str:
    return (
        f"{_is_system(operator)} || !{_managed_by_us('oldObject')}"
        # The kubelet ends a Pod's graceful deletion with a second delete.
        " || (request.operation == 'DELETE' && has(oldObject.metadata.deletionTimestamp))"
    )


def _takes(match: Match) -> str:
    tests = [
        f"request.kind.{key} == {_literal(value)}"
        for key, value in (("group", match.group), ("kind", match.kind))
        if value is not None
    ]
    if match.name is not None:
        pattern = ".*".join(map(re2.escape, match.name.split("*")))
        tests.append(f"oldObject.metadata.name.matches({_literal(f'^{pattern}$')})")
    return " && ".join(tests) or "true"


def _managed_by_us(obj: str) -> str:
    return (
        f"(has({obj}.metadata.managedFields) && {obj}.metadata.managedFields.exists("
        f"entry, has(entry.manager) && entry.manager == {_literal(names.FIELD_MANAGER)}))"
    )


def _validations(template: Subject, ignored: list[tuple[str, str]]) -> list[Json]:
    unchanged = _unchanged(ignored)
    if (in_secrets := [(paths_in_secrets([path])[0], when) for path, when in ignored]) != ignored:
        unchanged = f"(request.kind.kind == 'Secret' ? {_unchanged(in_secrets)} : {unchanged})"
    keeps_labels = (
        f"{_literal(list(names.OWNERSHIP_LABELS))}.all(key,"
        " object.metadata.?labels[?key] == oldObject.metadata.?labels[?key])"
    )
    locked = f"Template {template} manages this object with sync.mode strict"
    checks = [
        ("request.operation != 'DELETE'", f"{locked}: delete its TemplateInstance instead"),
        (
            f"request.operation != 'UPDATE' || ({_managed_by_us('object')} && {keeps_labels})",
            f"{locked}: its ownership labels and field manager must stay",
        ),
        (
            f"request.operation != 'UPDATE' || {unchanged}",
            f"{locked}: change the Template or instance, or list the field in sync.ignoreFields",
        ),
    ]
    return [
        {"expression": f"variables.exempt || {check}", "message": message, "reason": "Forbidden"}
        for check, message in checks
    ]


def _unchanged(ignored: list[tuple[str, str]]) -> str:
    free = [
        *(_Free(path) for path in _ALWAYS_FREE),
        *(_Free(parse_path(path), when) for path, when in ignored),
    ]
    return _same("object", "oldObject", free, 0)


def _refuse_probe(probe: str) -> Json:
    annotation = f"object.metadata.?annotations[?{_literal(PROBE_ANNOTATION)}].orValue('')"
    return {
        "expression": f"request.operation != 'UPDATE' || {annotation} != {_literal(probe)}",
        "message": probe,
    }


def _same(new: str, old: str, free: Sequence[_Free], depth: int) -> str:
    """CEL for "`new` equals `old`, but for the `free` paths below them"."""
    if not free:
        return f"{new} == {old}"
    whole = [path for path in free if path.steps in ((), (ANY,))]
    if any(not path.when for path in whole):
        return "true"
    free = [path for path in free if path not in whole]
    shapes = [*(path.when for path in whole), f"{new} == {old}"]
    if keyed := [path for path in free if isinstance(path.steps[0], str)]:
        shapes.append(_same_maps(new, old, keyed, depth))
    if indexed := [path for path in free if not isinstance(path.steps[0], str)]:
        shapes.append(_same_lists(new, old, indexed, depth))
    return f"({' || '.join(shapes)})"


def _same_maps(new: str, old: str, free: Sequence[_Free], depth: int) -> str:
    keys = sorted({str(path.steps[0]) for path in free})
    key, special = f"key{depth}", _literal(keys)
    parts = [
        f"type({new}) == map && type({old}) == map",
        f"{new}.all({key}, {key} in {special} || ({key} in {old} && {new}[{key}] == {old}[{key}]))",
        f"{old}.all({key}, {key} in {special} || {key} in {new})",
    ]
    new_child, old_child = f"new{depth}", f"old{depth}"
    for name in keys:
        same = _same(new_child, old_child, [p.rest for p in free if p.steps[0] == name], depth + 1)
        if same != "true":
            # A one-item `all` is the only way that this CEL can name a value.
            with_old = f"[{_child(old, name)}].all({old_child}, {same})"
            parts.append(f"[{_child(new, name)}].all({new_child}, {with_old})")
    return f"({' && '.join(parts)})"


def _child(parent: str, key: str) -> str:
    return f"{_literal(key)} in {parent} ? dyn({parent}[{_literal(key)}]) : dyn({{}})"


def _same_lists(new: str, old: str, free: Sequence[_Free], depth: int) -> str:
    index, item = f"index{depth}", f"item{depth}"

    def same_item(position: object) -> str:
        below = [path.rest for path in free if path.steps[0] in (ANY, position)]
        return _same(item, f"{old}[{index}]", below, depth + 1)

    same = same_item(ANY)
    for position in sorted({step for path in free if isinstance(step := path.steps[0], int)}):
        same = f"({index} == {position} ? {same_item(position)} : {same})"
    return (
        f"(type({new}) == list && type({old}) == list && size({new}) == size({old})"
        f" && {new}.all({index}, {item}, {same}))"
    )


def _literal(value: str | list[str]) -> str:
    """JSON's strings are CEL's too, so no name can become code."""
    return json.dumps(value, ensure_ascii=False)
