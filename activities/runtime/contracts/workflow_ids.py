"""Names the workflow of each instance, Template, set and rollout."""

import hashlib

from crds.refs import Subject

LONGEST_WORKFLOW_ID = 255
"""Temporal on PostgreSQL or MySQL stores no longer one."""


def instance_workflow_id(subject: Subject) -> str:
    return _workflow_id("templateinstance", subject)


def template_workflow_id(subject: Subject) -> str:
    return _workflow_id("template", subject)


def set_workflow_id(subject: Subject) -> str:
    return _workflow_id("templateinstanceset", subject)


def rollout_workflow_id(template: Subject) -> str:
    return _workflow_id("rollout", template)


def _workflow_id(prefix: str, subject: Subject) -> str:
    """A name that does not fit is cut, and ends in a hash of the whole."""
    name, rest = subject.name, f"{prefix}/{subject.namespace}//{subject.uid}"
    if len(name) > (room := LONGEST_WORKFLOW_ID - len(rest)):
        digest = hashlib.sha256(name.encode()).hexdigest()[:8]
        name = f"{name[: room - len(digest) - 1]}~{digest}"
    return f"{prefix}/{subject.namespace}/{name}/{subject.uid}"
