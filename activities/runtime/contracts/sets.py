"""Defines the steps of a set, with their requests and results."""

from dataclasses import dataclass

from activities.runtime.contracts.step import Step
from crds.refs import Subject
from sets.tally import Tally


@dataclass(frozen=True, slots=True)
class SetChecked:
    is_gone: bool = False
    is_deleting: bool = False
    is_unguarded: bool = False
    """The policy that locks its instances could not be installed."""


@dataclass(frozen=True, slots=True)
class Surveyed:
    is_over: bool = False
    """The set is gone, or is being deleted."""
    namespaces: tuple[str, ...] = ()
    """Some instance in each of these has to be written."""
    next_in: float | None = None
    """The next grace period ends after this many seconds."""


@dataclass(frozen=True, slots=True)
class SyncRequest:
    subject: Subject
    namespaces: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Synced:
    needs_survey: bool = False
    """A member has left or returned, or the set has changed."""
    troubled: tuple[str, ...] = ()
    """Some instance in each of these namespaces could not be written."""
    version: str = ""
    """This is the resourceVersion of the last write, if there was one."""
    next_in: float | None = None
    """The next grace period ends in this many seconds. The survey's result may have been lost."""


@dataclass(frozen=True, slots=True)
class SetReport:
    subject: Subject
    tally: Tally | None
    version: str = ""
    """The set has last written an instance at this resourceVersion."""
    has_work: bool = False
    trouble: str = ""
    """This says why the last step failed, if it did."""


CHECK_SET = Step("check_set", Subject, SetChecked)
SURVEY_SET = Step("survey_set", Subject, Surveyed)
SYNC_MEMBERS = Step("sync_members", SyncRequest, Synced)
REPORT_SET = Step("report_set", SetReport, bool)
FINALIZE_SET = Step("finalize_set", Subject, bool)
SET_STEPS = (CHECK_SET, SURVEY_SET, SYNC_MEMBERS, REPORT_SET, FINALIZE_SET)
