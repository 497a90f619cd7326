"""Works out an instance's status as a pure function, and writes it. No other code does either."""

from typing import Protocol

from activities.report.draft import Draft
from activities.store.instance import Instance
from activities.store.record import InstanceRecord
from crds.instance import TemplateInstanceStatus
from crds.times import timestamp


class News(Protocol):
    """Holds something that a step has found or done. It is frozen, and needs no I/O to be told."""

    def tell(self, draft: Draft) -> None: ...


def status_after(instance: Instance, now: str, *news: News) -> TemplateInstanceStatus:
    draft = Draft(instance, now)
    for each in news:
        each.tell(draft)
    return draft.status


async def publish(record: InstanceRecord, *news: News) -> None:
    await record.write_status(status_after(record.instance, timestamp(), *news))
