"""Expected failures. They become conditions, never failed workflows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from crds.conditions import Reason
from crds.instance import RenderedResource
from kube.errors import Conflict, KubeError, Unavailable
from rendering.errors import ChartUnavailable, RenderError
from rendering.masking import plain_text

# A change that mends one of these is one that the watcher sees.
_LASTING = frozenset(
    {
        Reason.TEMPLATE_NOT_FOUND,
        Reason.NAMESPACE_NOT_PERMITTED,
        Reason.INVALID_PARAMETER,
        Reason.OVERRIDE_NOT_ALLOWED,
        Reason.UNSAFE_PARAMETER,
        Reason.TEMPLATE_EXECUTION_FAILED,
        Reason.INVALID_DELETION_POLICY,
        Reason.SCOPE_NOT_PERMITTED,
    }
)


class Failure(Exception):
    """The message is already masked. An `outage` is retried before it becomes a condition."""

    def __init__(self, reason: Reason, message: str, *, outage: bool = False) -> None:
        self.reason = reason
        self.message = plain_text(message)
        self.outage = outage
        super().__init__(self.message)

    @property
    def lasting(self) -> bool:
        return self.reason in _LASTING and not self.outage


class PartlyApplied(Failure):
    """The first failure of an apply that went on, with the inventory entries as it left them."""

    def __init__(self, first: Failure, entries: list[RenderedResource]) -> None:
        super().__init__(first.reason, first.message, outage=first.outage)
        self.entries = entries


def is_outage(error: KubeError) -> bool:
    """A conflict that outlasts its retries says as little about the object as a timeout."""
    return isinstance(error, Unavailable | Conflict)


@contextmanager
def failing_as(reason: Reason, about: object, mask: Callable[[str], str] = str) -> Iterator[None]:
    """Turns the errors of the layers below into a Failure, and drops their unmasked text."""
    try:
        yield
    except RenderError as error:
        outage = isinstance(error, ChartUnavailable)
        raise Failure(error.reason, error.message, outage=outage) from None
    except KubeError as error:
        raise Failure(reason, f"{about}: {mask(str(error))}", outage=is_outage(error)) from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise Failure(reason, f"{about}: {place}: {first['msg']}") from None
