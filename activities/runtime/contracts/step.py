"""Describes a step to the workflows that run it."""

from dataclasses import dataclass
from typing import Generic, TypeVar

RequestT = TypeVar("RequestT")
ResultT = TypeVar("ResultT")

PATIENT_SECONDS = 600
"""A step has this long as a regular activity."""
OUTAGE_ATTEMPTS = 2
"""At this attempt of a regular activity, an outage becomes a condition."""


@dataclass(frozen=True)
class Step(Generic[RequestT, ResultT]):
    """Describes an activity for workflows, so that they need not import its code."""

    name: str
    request: type[RequestT]
    result: type[ResultT]
    quick_seconds: int = 5
    """As a local activity it has this long, which is less than a workflow task has."""
    calls_out: bool = False
    """It waits for someone else's server, and so takes no share of the worker."""
