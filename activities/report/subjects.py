"""Loads the record of a rollout's subject, which is a Template or a set."""

from typing import Any

from activities.report.instance_set import SetRecord
from activities.report.rolled import RolledRecord
from activities.report.template import TemplateRecord
from crds.names import SET_KIND
from crds.refs import Subject
from kube.client import Client

AnyRolled = RolledRecord[Any]


async def load_rolled(kube: Client, subject: Subject, kind: str) -> AnyRolled:
    """Raises SubjectGone."""
    record_type: type[AnyRolled] = SetRecord if kind == SET_KIND else TemplateRecord
    return await record_type.load(kube, subject)
