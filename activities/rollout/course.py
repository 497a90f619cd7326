"""Applies the rules of a rollout to the ledger and the fleet. It does no I/O."""

import time
from collections.abc import Iterable, Mapping, Sequence

from activities.plan.holds import digest_of_deletions
from activities.read.basis import digest_of
from activities.rollout.clock import Clock
from activities.rollout.judging import LONGEST_QUEUE, Judgement, Verdict
from activities.rollout.member import Member
from activities.runtime.contracts import Task
from activities.store.ledger import Ledger
from crds import names
from crds.base import at_least_one, at_most, seconds_in
from crds.rollout import FAILURES_LISTED, LAST_STAGE, REFUSED, Phase, Rollout, Stage
from rendering.masking.plain import some_of

# However long ago a soak began, it does not end on statuses that an outage has left stale.
_LEAST_SOAK_WATCHED = 10
# An object may keep the bad revision's verdict for a while after it has seen the stable one.
_RECOVERY_SECONDS = 30
_NAMED = 3
_DELETIONS = "deletions/"
_DEFAULT_STAGE = Stage(name="default")
"""These are the rules of the last stage, and of one that has been taken out of the spec."""


class Course:
    """Changes the ledger in place. `requests` are the Template's annotations."""

    def __init__(
        self,
        ledger: Ledger,
        rollout: Rollout,
        requests: Mapping[str, str],
        fleet: Mapping[str, Member],
        clock: Clock,
    ) -> None:
        """`fleet` has only the instances that can be reached."""
        assert ledger.progress is not None
        self._ledger = ledger
        self._progress = ledger.progress
        self._status = ledger.progress.status
        self._rollout = rollout
        self._requests = requests
        self._fleet = fleet
        self._clock = clock

    def advance(self) -> None:
        progress = self._progress
        self._ledger.turns = {k: n for k, n in self._ledger.turns.items() if k in self._fleet}
        if progress.task == Task.SETTLE:
            return self._settle()
        if self.is_asked(names.ABORT_ANNOTATION):
            return self.roll_back("It was aborted.")
        self._take_approval()
        self._skip(progress.released)
        self._judge()
        failed, total = self._status.failed, self._status.total
        if failed > at_most(self._rollout.max_failures, total):
            return self._fail(failed)
        if self.is_asked(names.PAUSE_ANNOTATION):
            return self._say(
                progress.task, Phase.PAUSED, "Go on with: template-operator rollout resume."
            )
        while self._pass_stage(*progress.stages[progress.stage]):
            if progress.stage == len(progress.stages) - 1:
                is_proven = self._pods_have_soaked(progress.released)
                return self.make_stable() if is_proven and self._deletions_are_approved() else None
            progress.stage, progress.soak_since = progress.stage + 1, None
            self._clock.stop("soak")
        return None

    def begin_stages(self) -> None:
        """The next step decides, on a list of the instances that is no older than the stages."""
        name = self._status.stage = self._progress.stages[0][0]
        stage = self._rollout.stage(name) or _DEFAULT_STAGE
        needs_approval = stage.approval or self._progress.warnings
        self._progress.task = Task.APPROVAL if needs_approval else Task.TURNS

    def is_asked(self, annotation: str) -> bool:
        return self._requests.get(annotation) == self._progress.id

    def make_stable(self) -> None:
        self._ledger.stable, self._ledger.turns = self._progress.revision, {}
        self._ledger.record(self._ledger.stable).result = Phase.COMPLETE
        self._say(Task.SETTLE, Phase.PROGRESSING, "The revision is stable now.")

    def roll_back(self, cause: str) -> None:
        """Sends all back to the stable revision. After an edit back to it, that is Complete."""
        progress, excused = self._progress, set(self._progress.unhealthy_before)
        progress.returning = sorted({*progress.returning, *self._ledger.turns} - excused)
        progress.cause, progress.released, self._ledger.turns = cause, [], {}
        self._say(
            Task.SETTLE, self._settling_phase, f"{cause} All go to the stable revision.".strip()
        )

    def refuse(self, phase: Phase, cause: str) -> None:
        self._progress.cause = cause
        way_out = "Edit the Template, or run: template-operator rollout retry."
        self._say(Task.NONE, phase, f"{cause} {way_out}")

    def turns_due(self) -> dict[str, str]:
        """Returns the annotation that makes an instance read the ledger, for each that must."""
        progress, ledger, due = self._progress, self._ledger, {}
        released, is_settling = set(progress.released), progress.task == Task.SETTLE
        for key, member in self._fleet.items():
            wanted = ledger.turns.get(key, ledger.stable)
            told = (member.turn or str(wanted)).partition("-")[0]
            is_astray = told != str(wanted) or member.applied not in (wanted, None)
            is_behind = is_settling and (member.applied != wanted or member.kept)
            if key in released and not is_settling:
                due[key] = progress.id
            elif is_astray or is_behind:
                due[key] = f"{wanted}-after-{progress.id}"
        return due

    def _pass_stage(self, name: str, keys: list[str]) -> bool:
        """Tells whether the stage is over. If not, the status says what it waits for."""
        progress, stage = self._progress, self._rollout.stage(name) or _DEFAULT_STAGE
        self._status.stage = name
        warnings = progress.warnings if progress.stage == 0 else []
        has_begun = not set(progress.released).isdisjoint(keys)
        if (stage.approval or warnings) and not has_begun:
            why = " ".join([f"Stage {name} has yet to begin.", *warnings])
            if not self._is_approved(f"stage/{name}", why):
                return False
        if name == LAST_STAGE:
            keys += sorted(self._fleet.keys() - {k for _, dealt in progress.stages for k in dealt})
        judged = self._release(keys)
        unfinished = judged.those(Verdict.UNFINISHED)
        if awaited := unfinished + judged.those(Verdict.UNRELEASED, keys):
            progress.soak_since = None
            self._clock.stop("soak")
            if not (unfinished or self._pods_have_soaked(progress.first_to_soak)):
                return False
            self._say(Task.TURNS, Phase.PROGRESSING, f"Stage {name}: {self._waits_for(awaited)}")
            return False
        is_skipped = len(judged.those(Verdict.SKIPPED, keys)) == len(keys)
        if not judged.those(Verdict.PASSED, keys):
            has_selector = stage.selector is not None or stage.namespace_selector is not None
            if (name == LAST_STAGE and is_skipped) or not (keys or has_selector):
                return True
            why = "no instance of it has passed its gate" if keys else "it takes no instance"
            if not self._is_approved(f"unproven/{name}", f"Stage {name} proves nothing: {why}."):
                return False
        if seconds_in(stage.soak):  # The two soaks run side by side.
            progress.soak_since = progress.soak_since or time.time()
        return self._pods_have_soaked(progress.first_to_soak) and self._has_soaked(name, stage.soak)

    def _release(self, keys: Sequence[str]) -> Judgement:
        progress = self._progress
        dealt_with = {*progress.released, *progress.skipped}
        waiting = [key for key in keys if key not in dealt_with]
        self._skip(waiting)
        judged = self._judge()
        most = at_least_one(self._rollout.max_concurrent, self._status.total)
        room = max(most - len(judged.those(Verdict.UNFINISHED)), 0)
        if self._holds_for_first_pods(judged):
            room = 0
        ready = [m for key in waiting if (m := self._fleet.get(key)) and not m.is_new][:room]
        for member in ready:
            # After a retry, one that has this revision already may have been broken by it.
            if not member.is_healthy and self._ledger.turns.get(member.key) != progress.revision:
                progress.unhealthy_before.append(member.key)
            progress.released.append(member.key)
            self._ledger.turns[member.key] = progress.revision
        return self._judge() if ready else judged

    def _holds_for_first_pods(self, judged: Judgement) -> bool:
        """Nobody gets a turn until the first instances with new Pods have kept them running."""
        progress = self._progress
        first = [key for key in progress.first_to_soak if key in progress.released]
        if first and not (self._soaking(first) or judged.those(Verdict.UNFINISHED, first)):
            if judged.those(Verdict.PASSED, first):
                return False
            first = []  # They have failed, within maxFailures, so others have to prove it.
        progress.first_to_soak = sorted({*first, *self._soaking(progress.released)})
        return bool(progress.first_to_soak) and not self._has_approval("all")

    def _soaking(self, keys: Iterable[str]) -> list[str]:
        return [key for key in keys if (member := self._fleet.get(key)) and member.soaks_until]

    def _pods_have_soaked(self, keys: Iterable[str]) -> bool:
        """The task stays the same meanwhile, since the deadlines run within its step."""
        if not (soaking := self._soaking(keys)) or self._has_approval("all"):
            return True
        named = some_of([str(self._fleet[key].subject) for key in soaking], _NAMED)
        until = max(self._fleet[key].soaks_until or "" for key in soaking)
        message = f"The new Pods of {named} must stay Ready until {until}."
        self._say(Task.TURNS, Phase.SOAKING, f"Stage {self._status.stage}: {message}")
        return False

    def _skip(self, keys: Iterable[str]) -> None:
        progress = self._progress
        if unreachable := [key for key in keys if key not in self._fleet]:
            progress.skipped += unreachable
            progress.released = [key for key in progress.released if key in self._fleet]

    def _judge(self) -> Judgement:
        judged = Judgement(self._progress, self._fleet, self._rollout, self._clock)
        status = self._status
        for field, count in judged.counts(judged.verdicts):
            setattr(status, field, count)
        status.stages, status.failures = judged.stages(), judged.failures()
        return judged

    def _has_soaked(self, name: str, duration: str) -> bool:
        progress, seconds = self._progress, seconds_in(duration)
        if not seconds or self._has_approval("all"):
            return True
        progress.soak_since = progress.soak_since or time.time()
        ends_at = progress.soak_since + seconds
        is_watched = self._clock.seconds_of("soak") >= min(seconds, _LEAST_SOAK_WATCHED)
        if is_watched and time.time() >= ends_at:
            return True
        until = time.strftime("%FT%TZ", time.gmtime(ends_at))
        self._say(Task.SOAK, Phase.SOAKING, f"Stage {name} must stay healthy until {until}.")
        return False

    def _deletions_are_approved(self) -> bool:
        """Deletions need an approval, as no canary has tried them. A longer list needs another.

        Once it is given, the ledger names for each instance the very set that may go.
        """
        kept = {key: refs for key in self._progress.released if (refs := self._fleet[key].kept)}
        listed = sorted(str(ref) for refs in kept.values() for ref in refs)
        if not listed:
            return True
        why = (
            f"The last step deletes what may hold data ({len(listed)}):"
            f" {some_of(listed, FAILURES_LISTED)}."
        )
        if not self._is_approved(f"{_DELETIONS}{digest_of(listed)[:10]}", why):
            return False
        self._progress.large_prunes |= {key: digest_of_deletions(kept[key]) for key in kept}
        return True

    def _take_approval(self) -> None:
        """It is copied to the ledger, since the next one takes its place in the annotation."""
        rollout_id, _, approval = self._requests.get(names.APPROVE_ANNOTATION, "").partition("/")
        if rollout_id == self._progress.id and approval not in self._progress.approvals:
            self._progress.approvals.append(approval)
            if approval == "all" and (awaited := self._status.approval):
                self._progress.approvals.append(awaited)

    def _has_approval(self, approval: str) -> bool:
        """`all` does not cover deletions that had yet to be listed when it was given."""
        given = self._progress.approvals
        return approval in given or ("all" in given and not approval.startswith(_DELETIONS))

    def _is_approved(self, approval: str, why: str) -> bool:
        if self._has_approval(approval):
            return True
        message = f"{why} Go on with: template-operator rollout approve."
        self._say(Task.APPROVAL, Phase.WAITING_FOR_APPROVAL, message)
        self._status.approval = approval
        return False

    def _fail(self, failed: int) -> None:
        first = self._status.failures[0]
        cause = (
            f"Revision {self._progress.revision} has failed for {failed} of"
            f" {self._status.total} instances, first for {first.instance} ({first.reason})."
        )
        if self._rollout.on_failure == "Halt":
            self.refuse(Phase.HALTED, cause)
        else:
            self.roll_back(cause)

    @property
    def _settling_phase(self) -> Phase:
        is_stable = self._progress.revision == self._ledger.stable
        return Phase.PROGRESSING if is_stable else Phase.ROLLING_BACK

    def _settle(self) -> None:
        """Waits until every instance has had a pass on the stable revision."""
        progress, stable, fleet = self._progress, self._ledger.stable, self._fleet
        told = {key: member.turn for key, member in fleet.items()} | self.turns_due()
        untried = [key for key, turn in told.items() if fleet[key].observed_turn != turn]
        unwell = [
            member
            for key in progress.returning
            if (member := fleet.get(key)) and member.observed_turn == told[key]
            if not (member.applied == stable and member.is_healthy)
        ]
        if not progress.stages:  # It has ended before any instance was dealt out.
            self._status.total = len(fleet)
            self._status.updated = sum(m.applied == progress.revision for m in fleet.values())
        deadline = seconds_in(self._rollout.progress_deadline)
        grace = min(deadline, _RECOVERY_SECONDS)
        failed = [
            m for m in unwell if self._clock.seconds_of(m.key) >= (grace if m.problem else deadline)
        ]
        if untried and self._clock.seconds_of(f"{len(untried)} untried") >= LONGEST_QUEUE:
            failed += [fleet[key] for key in untried]
        if failed:
            who = some_of([str(member.subject) for member in failed], FAILURES_LISTED)
            cause = failed[0].lack or "it has had no pass since it was told"
            message = f"The return to revision {stable} fails for {who}: {cause}"
            self._say(Task.SETTLE, self._settling_phase, f"{progress.cause} {message}".strip())
            self._status.is_stalled = True
        elif awaited := untried + [member.key for member in unwell]:
            message = f"All go to revision {stable}: {self._waits_for(awaited)}"
            self._say(Task.SETTLE, self._settling_phase, f"{progress.cause} {message}".strip())
        elif progress.revision == stable:
            self._status.stage = None
            self._say(Task.NONE, Phase.COMPLETE, f"Revision {stable} is rolled out.")
        else:
            for counts in (self._status, *self._status.stages):
                counts.updated = 0
            self.refuse(Phase.ROLLED_BACK, f"{progress.cause} All run revision {stable} again.")

    def _waits_for(self, keys: Sequence[str]) -> str:
        named = some_of([str(self._fleet[key].subject) for key in keys], _NAMED)
        lacking = next((m for key in keys[:_NAMED] if (m := self._fleet[key]).lack), None)
        return f"waiting for {named}." + (f" {lacking.lack}" if lacking else "")

    def _say(self, task: Task, phase: Phase, message: str) -> None:
        status, revision = self._status, self._progress.revision
        self._progress.task, status.phase, status.message = task, phase, message
        status.approval = None
        status.is_stalled = phase in REFUSED or None
        if revision != self._ledger.stable:
            self._ledger.record(revision).result = phase
