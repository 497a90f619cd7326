"""Label selectors, and which namespaces may instantiate a Template."""

from collections.abc import Mapping

from crds.base import LabelRequirement, LabelSelector
from crds.template import NamespaceList, TargetNamespaces, Template


def selector_string(selector: LabelSelector) -> str:
    """The selector in the form of the API server's `labelSelector` parameter."""
    terms = [f"{key}={value}" for key, value in sorted(selector.match_labels.items())]
    return ",".join([*terms, *map(_term, selector.match_expressions)])


def matches(selector: LabelSelector, labels: Mapping[str, str]) -> bool:
    return all(labels.get(key) == value for key, value in selector.match_labels.items()) and all(
        _holds(requirement, labels) for requirement in selector.match_expressions
    )


def namespace_permitted(template: Template, namespace: str, labels: Mapping[str, str]) -> bool:
    return admits(template.spec.target_namespaces, template.metadata.namespace, namespace, labels)


def admits(
    targets: TargetNamespaces | None, home: str, namespace: str, labels: Mapping[str, str] | None
) -> bool:
    """`home` is the Template's namespace. Labels that are not known meet every selector."""
    if targets is None or (targets.explicit is None and targets.selector is None):
        return namespace == home
    explicit = targets.explicit
    if explicit is not None:
        if _lists(explicit.deny, namespace):
            return False
        if _lists(explicit.allow, namespace):
            return True
        if explicit.allow is None and targets.selector is None:
            return True
    return targets.selector is not None and (labels is None or matches(targets.selector, labels))


def _lists(names: NamespaceList | None, namespace: str) -> bool:
    return names is not None and (namespace in names.literal or "*" in names.literal)


def _term(requirement: LabelRequirement) -> str:
    if requirement.operator == "Exists":
        return requirement.key
    if requirement.operator == "DoesNotExist":
        return f"!{requirement.key}"
    return f"{requirement.key} {requirement.operator.lower()} ({','.join(requirement.values)})"


def _holds(requirement: LabelRequirement, labels: Mapping[str, str]) -> bool:
    if requirement.operator in ("Exists", "DoesNotExist"):
        return (requirement.key in labels) == (requirement.operator == "Exists")
    return (labels.get(requirement.key) in requirement.values) == (requirement.operator == "In")
