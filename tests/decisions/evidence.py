"""Checks each decision against what has really happened, and what the settings really demand."""

from collections import Counter, defaultdict
from dataclasses import replace

from crds.base import at_least_one, at_most
from crds.rollout import REFUSED
from rollouts.ledger import Step
from tests.decisions.world import BAD, GOOD, METRIC, is_in_window
from tests.support.manifests import GROUP

DEADLINE = 600


class Evidence:
    def __init__(self, world):
        self.tally = Counter()
        self._world = world
        self._approvals = defaultdict(set)
        """By the ID of the try."""
        self._ahead = defaultdict(set)
        """By content: the names of the stages that have been approved for its digest."""
        self._names = defaultdict(set)
        """By a stage's identity: the names that it has had."""
        self._demands = {}
        """By a stage's identity: the stage as it was last in the settings."""
        self._dealt = []
        self._passed = set()
        self._excusable = set()
        self._granted = defaultdict(set)
        """By instance: the contents for which it has had a turn."""
        self._proven = set()
        self._adopted = set()

    def approved(self, rollout_id, approval):
        self._approvals[rollout_id].add(approval)

    def approved_ahead(self, content, stage):
        self._ahead[content].add(stage)

    def check_change(self, name, old, new):
        """An instance has gone from one content to another."""
        may_adopt = new in self._adopted and (old is None or self._granted[name])
        if self._world.apps[name].pin:
            self.tally["pins"] += 1
            assert new in self._proven | self._adopted, f"{name} is pinned to the unproven {new}"
            return
        is_first = old is None and self._world.generation == 1
        assert new in self._granted[name] | self._proven or may_adopt or is_first, (
            f"{name} went from {old} to {new} without a turn"
        )

    def check_decision(self, before, after):
        if after is before:
            return
        world, (self._report, self._apps) = self._world, self._world.last_report
        old, new = before.progress, after.progress
        for stage in world.stages:
            self._names[stage.identity].add(stage.name)
            self._demands[stage.identity] = replace(stage)
        if not before.revisions and after.stable:
            adopted, running = after.record(after.stable).digest, self._running()
            assert adopted in running or not running, f"{adopted} is stable, but nobody runs it"
            self._adopted.add(adopted)
        self._check_notices(after)
        if "analysis" in new.cause:
            self.tally["failed analyses"] += 1
            assert (new.id, new.stage, BAD) in world.measured, "it failed without a bad value"
        is_same = old is not None and old.id == new.id and bool(old.stages)
        if not is_same:
            self._dealt, self._passed = [stage.identity for stage in world.stages], set()
        if not new.stages or (is_same and old.step != Step.STAGES):
            assert after.stable == before.stable or not before.revisions, "stable without stages"
            assert after.turns.items() <= before.turns.items(), "a turn outside the stages"
            return
        had_turn = [key for key in old.released if key in self._apps] if is_same else []
        self._check_stages(before, after, old.stage if is_same else 0, had_turn)

    def _check_notices(self, ledger):
        status = ledger.status()
        if status.phase in ("WaitingForApproval", *REFUSED):
            told = [n for n in self._world.notices if n.id.startswith(f"{status.id}/")]
            assert (status.phase, status.approval) in [(n.phase, n.approval) for n in told]

    def _check_stages(self, before, after, first, had_turn):
        progress, world = after.progress, self._world
        self._id, self._revision = progress.id, progress.revision
        judged = [key for key in had_turn if self._is_reachable(key)]
        passed = [key for key in judged if self._has_passed(key)]
        released = [key for key in progress.released if key not in had_turn]
        is_stable = after.stable == progress.revision
        ended = range(first, progress.stage + is_stable)
        budget = at_most(world.rollout.max_failures, sum(len(k) for _, k in progress.stages))
        failed = [key for key in judged if self._has_failed(key)]
        if len(failed) > budget:
            self.tally["failures"] += 1
            assert progress.step != Step.STAGES, f"it goes on though {failed} have failed"
            assert not is_stable, f"it is stable though {failed} have failed"
        if released or ended:
            for verb in ("pause", "abort"):
                assert world.requests.get(f"{GROUP}/rollout-{verb}") != self._id, f"despite {verb}"
        for index in ended:
            self._check_end_of_stage(progress, index, judged, passed)
        if released:
            self._check_turns(before, after, released, judged)
        if is_stable:
            self._check_stable(progress, judged, passed)
            self._proven.add(world.content)
        self._passed.update(passed)

    def _check_turns(self, before, after, released, judged):
        progress, world = after.progress, self._world
        self.tally["turns"] += len(released)
        assert set(released) <= set(progress.stages[progress.stage][1]), "a turn out of its stage"
        assert all(map(self._is_reachable, released)), "a turn for one that is away"
        self._check_approval(progress.stage)
        assert not self._report.rival or self._has("all"), "a turn beside a rival"
        stage = (
            self._demands[self._dealt[progress.stage]]
            if progress.stage < len(self._dealt)
            else None
        )
        if world.rules.get("windows") if stage is None or stage.windows is None else stage.windows:
            self.tally["turns under windows"] += 1
            assert is_in_window(world.now) or self._has("now"), "a turn outside the window"
        starting = [key for key in judged if self._is_starting(key, progress)]
        assert not self._passed.intersection(starting), f"a turn while {starting} are down again"
        most = at_least_one(world.rollout.max_concurrent, progress.status.total)
        assert len(starting) + len(released) <= most, "more than maxConcurrent are unfinished"
        for key in released:
            app = self._apps[key]
            is_unwell = app.problem or (not app.is_healthy and self._age_of(app) >= DEADLINE)
            if app.is_healthy or (key not in before.turns and not is_unwell):
                self._excusable.discard(key)
            elif key not in before.turns:
                self._excusable.add(key)
            self._granted[key].add(world.content)

    def _check_end_of_stage(self, progress, index, judged, passed):
        name, keys = progress.stages[index]
        present = [key for key in keys if self._is_reachable(key)]
        self._check_approval(index)
        assert set(present) <= set(judged), f"{name} has ended before all had their turn"
        assert not [k for k in judged if self._is_starting(k, progress)], f"{name} is unfinished"
        if not set(keys).intersection(passed):
            assert not present or self._has(f"unproven/{name}", "all"), f"{name} proves nothing"
            return
        if index < len(self._dealt) and self._demands[self._dealt[index]].is_measured:
            self.tally["analyses"] += 1
            good = self._world.measured.count((self._id, index, GOOD))
            assert good >= METRIC["count"] or self._has(f"analysis/{name}"), f"{name} is unmeasured"
        if index < len(self._dealt) and (soak := self._demands[self._dealt[index]].soak):
            self.tally["soaks"] += 1
            shortest = min(self._age_of(self._apps[key]) for key in passed)
            assert shortest >= soak or self._has("all"), f"{name} has not soaked"

    def _check_approval(self, index):
        if index < len(self._dealt):
            self._require_approval_of(self._demands[self._dealt[index]])

    def _require_approval_of(self, stage):
        if stage.approval:
            self.tally["approvals"] += 1
            names = (f"stage/{name}" for name in self._names[stage.identity])
            is_ahead = not self._ahead[self._world.content].isdisjoint(self._names[stage.identity])
            assert self._has("all", *names) or is_ahead, f"{stage.name} has had no approval"

    def _check_stable(self, progress, judged, passed):
        self.tally["stable revisions"] += 1
        for stage in self._world.stages:
            if stage.identity not in self._dealt:
                self._require_approval_of(stage)
        if self._apps and not passed:
            has_members = any(keys for _, keys in progress.stages)
            unproven = (f"unproven/{name}" for name, _ in progress.stages if has_members)
            assert self._has("untried", *unproven), "it is stable though nobody has passed"
        apps = [self._apps[key] for key in judged]
        has_new_pods = any(self._apps[key].pods_soak_until for key in passed)
        assert self._has("all") or not has_new_pods, "it is stable though its Pods are new"
        if any(app.keeps_data for app in apps):
            approvals = self._approvals[self._id]
            assert any(each.startswith("deletions/") for each in approvals), "data goes unasked"

    def _has(self, *approvals):
        return not self._approvals[self._id].isdisjoint(approvals)

    def _running(self):
        return {app.content for app in self._apps.values() if app.content}

    def _age_of(self, app):
        return self._report.taken_at - app.since

    def _is_reachable(self, key):
        app = self._apps.get(key)
        return app and not (app.is_suspended or app.pin or (self._world.freezes and app.content))

    def _has_passed(self, key):
        app = self._apps[key]
        is_current = (app.observed_turn, app.applied) == (self._id, self._revision)
        return is_current and app.is_healthy and app.content == self._world.content

    def _has_failed(self, key):
        app = self._apps[key]
        return app.observed_turn == self._id and app.problem and key not in self._excusable

    def _is_starting(self, key, progress):
        """It has neither passed nor failed, and has no excuse."""
        app = self._apps[key]
        has_failed = key in progress.overdue or (app.observed_turn == self._id and app.problem)
        return not (self._has_passed(key) or has_failed or key in self._excusable)
