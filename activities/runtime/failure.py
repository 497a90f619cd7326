"""Defines the expected failures. They become conditions, never failed workflows."""

import asyncio
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from pydantic import ValidationError
from temporalio import activity

from activities.runtime.contracts.instances import Refusal
from activities.runtime.contracts.step import OUTAGE_ATTEMPTS
from crds.base import Json
from crds.conditions import Reason
from kube.errors import Conflict, KubeError, Unavailable
from rendering.errors import ChartUnavailable, RenderError
from rendering.masking import plain_text
from rendering.masking.masker import Masker

# Only a change can mend these, and the watcher signals it, so they are seldom retried.
_TERMINAL = frozenset(
    {
        Reason.TEMPLATE_NOT_FOUND,
        Reason.NAMESPACE_NOT_PERMITTED,
        Reason.INVALID_PARAMETER,
        Reason.OVERRIDE_NOT_ALLOWED,
        Reason.UNSAFE_PARAMETER,
        Reason.TEMPLATE_EXECUTION_FAILED,
        Reason.INVALID_DELETION_POLICY,
        Reason.SCOPE_NOT_PERMITTED,
        Reason.DEPENDENCY_CYCLE,
        Reason.HOOK_FAILED,
    }
)


class Failure(Exception):
    """The message is already masked. An `outage` is retried before it becomes a condition."""

    def __init__(self, reason: Reason, message: str, *, outage: bool = False) -> None:
        self.reason = reason
        self.message = plain_text(message)
        self.outage = outage
        self.refusal: Refusal | None = None
        super().__init__(self.message)

    @property
    def terminal(self) -> bool:
        return self.reason in _TERMINAL and not self.outage


class Superseded(Exception):
    """Another writer got in ahead of this step, which must start again from the live state."""


class SubjectGone(Exception):
    """The Template or instance no longer exists, or its name now belongs to another."""


class SubjectDeleting(Exception):
    """The deletion of the Template or instance has begun, so nothing more may be created."""


def is_outage(error: KubeError) -> bool:
    """Tells whether to try again. A conflict counts, since it says nothing against the request."""
    return isinstance(error, Unavailable | Conflict)


def outage_has_lasted() -> bool:
    """Tells whether this attempt should report an outage in the status, rather than be retried."""
    info = activity.info()
    return not info.is_local and info.attempt >= OUTAGE_ATTEMPTS


def is_new_outage(error: Failure | KubeError) -> bool:
    outage = error.outage if isinstance(error, Failure) else is_outage(error)
    return outage and not outage_has_lasted()


def raise_new_outage(error: Failure | KubeError) -> None:
    if is_new_outage(error):
        raise error


class UnlessItFails(AbstractContextManager[Any]):
    """Suppresses a Failure unless it is an outage, which says nothing of what was tried."""

    def __exit__(self, _type: object, error: BaseException | None, _trace: object) -> bool:
        return isinstance(error, Failure) and not error.outage


def masker_for(objects: list[Json], secrets: list[str]) -> Masker:
    """Leaves the names of the objects' kinds readable, even if a secret contains one."""
    return Masker(secrets, public={obj[key] for obj in objects for key in ("apiVersion", "kind")})


async def masked(text: str, masker: Masker, *others: Masker) -> str:
    """Masks in a thread, since the secrets may be megabytes."""
    return await asyncio.to_thread(masker.mask_ends, text, also=others)


@contextmanager
def failing_as(reason: Reason, about: object) -> Iterator[None]:
    """Turns the errors of the layers below into a Failure. Use it only where no secret is sent."""
    try:
        yield
    except RenderError as error:
        outage = isinstance(error, ChartUnavailable)
        raise Failure(error.reason, error.message, outage=outage) from None
    except KubeError as error:
        raise Failure(reason, f"{about}: {error}", outage=is_outage(error)) from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise Failure(reason, f"{about}: {place}: {first['msg']}") from None
