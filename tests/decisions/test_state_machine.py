"""Drives a rollout's rules through edits, requests, outages and lost records.

No instance may get a revision, and none may become stable, without the evidence that the settings
demand. And each rollout must end once its instances and approvals allow.
"""

import itertools
import sys
from collections import Counter
from dataclasses import replace

import hypothesis
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from crds.rollout import REFUSED, RolloutStatus
from rollouts import analysis, revisions, rules, stages
from rollouts.events import Reported
from rollouts.gates import update_gates
from rollouts.ledger import Ledger
from tests.decisions.evidence import Evidence
from tests.decisions.world import BAD, CONTENTS, GOOD, NO_SERIES, WINDOW, App, Stage, World

INDEX = st.integers(0, 5)
CONTENT = st.sampled_from(CONTENTS)
RING = st.integers(0, 2)
STAGE = st.fixed_dictionaries(
    {
        "ring": st.none() | RING,
        "count": st.sampled_from([1, None, 2]),
        "approval": st.booleans(),
        "soak": st.sampled_from([0, 60]),
        "is_measured": st.booleans(),
        "windows": st.sampled_from([None, None, [], [WINDOW]]),
    }
)
RULES = st.fixed_dictionaries(
    {
        "maxConcurrent": st.sampled_from([1, 2, "100%"]),
        "maxFailures": st.sampled_from([0, 0, 1]),
        "onFailure": st.sampled_from(["Rollback", "Rollback", "Halt"]),
        "preflight": st.booleans(),
        "historyLimit": st.sampled_from([10, 0]),
        "windows": st.sampled_from([[], [], [WINDOW]]),
    }
)
# How far the operator and the instances get before the next thing happens.
THEN = st.sampled_from(["work", "work and start", "decide", "nothing"])
STEPS = 50
TALLY = Counter()


def pick(items, index):
    return list(items)[index % len(items)] if items else None


class Rollouts(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = World()
        self.evidence = Evidence(self.world)
        self.serial = itertools.count()

    @initialize(
        fleet=st.lists(st.tuples(RING, st.sampled_from(["one", "one", "two"])), max_size=5),
        stages=st.lists(STAGE, max_size=3),
        rules=RULES,
        baseline=st.sampled_from(["one", "one", None]),
        content=CONTENT,
    )
    def begin(self, fleet, stages, rules, baseline, content):
        """The rollout is added to a Template whose instances may run different contents."""
        world = self.world
        for ring, running in fleet:
            app = App(ring, has_status=True, content=running, health="healthy")
            world.apps[f"app-{next(self.serial)}"] = app
        world.ledger = baseline and Ledger(generation=1, baseline={"name": baseline})
        world.edit(content=content, rules=rules, stages=[self.stage(each) for each in stages])
        self.go_on("work")

    @rule(content=CONTENT, then=THEN)
    def edit_content(self, content, then):
        self.world.edit(content=content)
        self.go_on(then)

    @rule(rules=RULES, then=THEN)
    def edit_rules(self, rules, then):
        self.world.edit(rules=rules)
        self.go_on(then)

    @rule(
        how=st.sampled_from(["rename", "swap names", "remove", "insert", "reverse", "gate"]),
        index=INDEX,
        new=STAGE,
        then=THEN,
    )
    def edit_stages(self, how, index, new, then):
        stages, stage = self.world.stages, pick(self.world.stages, index)
        if how == "insert" or stage is None:
            stages[index:index] = [self.stage(new)] * (len(stages) < 4)
        elif how == "rename":
            stage.name = f"renamed-{next(self.serial)}"
        elif how == "swap names":
            stage.name, stages[0].name = stages[0].name, stage.name
        elif how == "remove":
            stages.remove(stage)
        elif how == "reverse":
            stages.reverse()
        else:
            stage.approval, stage.soak = new["approval"], new["soak"]
            stage.is_measured, stage.windows = new["is_measured"], new["windows"]
        self.world.edit()
        self.go_on(then)

    @rule(freezes=st.sampled_from([False, False, True]), then=THEN)
    def set_mode(self, freezes, then):
        self.world.edit(freezes=freezes)
        self.pass_all()
        self.go_on(then)

    @rule(index=st.none() | INDEX, suspends=st.booleans(), then=THEN)
    def suspend_or_resume(self, index, suspends, then):
        apps = self.world.apps
        for name in filter(None, list(apps) if index is None else [pick(apps, index)]):
            apps[name].is_suspended = suspends
            self.run_pass(name)
        self.go_on(then)

    @rule(index=INDEX, pin=st.sampled_from(["", "", "one", "two", "bad", "1", "2"]), then=THEN)
    def pin_or_unpin(self, index, pin, then):
        if name := pick(self.world.apps, index):
            self.world.apps[name].pin = pin
            self.run_pass(name)
        self.go_on(then)

    @rule(series=st.sampled_from([GOOD, GOOD, BAD, NO_SERIES]), rounds=st.integers(0, 3))
    def measure(self, series, rounds):
        self.world.series = series
        for _ in range(rounds):
            self.world.wait(60)
            self.go_on("work and start")

    @rule(rival=st.sampled_from(["", "", "a set"]), then=THEN)
    def change_rival(self, rival, then):
        self.world.rival = rival
        self.go_on(then)

    @rule(content=CONTENT, index=INDEX, then=THEN)
    def approve_ahead(self, content, index, then):
        if stage := pick(self.world.stages, index):
            self.world.ask("approve", f"{content}/{stage.name}")
            self.evidence.approved_ahead(content, stage.name)
        self.go_on(then)

    @rule(index=st.none() | INDEX, ring=RING, then=THEN)
    def add_or_delete(self, index, ring, then):
        if index is not None:
            self.world.apps.pop(pick(self.world.apps, index), None)
        elif len(self.world.apps) < 6:
            self.world.apps[f"app-{next(self.serial)}"] = App(ring)
        self.go_on(then)

    @rule(index=INDEX, health=st.sampled_from(["healthy", "starting", "broken"]), then=THEN)
    def change_health(self, index, health, then):
        if name := pick(self.world.apps, index):
            self.world.set_health(name, health)
        self.go_on(then)

    @rule(index=INDEX, content=st.none() | CONTENT)
    def let_one_pass_as_another_falls(self, index, content):
        """With a content, it first takes a new rollout to where one instance has passed."""
        world = self.world
        if content:
            world.edit(content=content)
            self.go_on("work")
            self.give_approval(world.status.approval)
            self.go_on("work and start")
        passed = [
            n for n, app in world.apps.items() if app.is_healthy and app.content == world.content
        ]
        world.let_start()
        if name := pick(passed, index):
            world.set_health(name, "starting")
        self.go_on("work")

    @rule(then=THEN)
    def approve(self, then):
        self.give_approval(self.world.status.approval)
        self.go_on(then)

    @rule(
        verb=st.sampled_from(["resume", "retry", "pause", "abort", "all", "now", "stale"]),
        then=THEN,
    )
    def request(self, verb, then):
        world = self.world
        if verb == "all":
            self.give_approval(world.status.approval)  # It covers the one that is awaited.
            self.give_approval("all")
        elif verb == "now":
            self.give_approval("now")
        elif verb == "stale":
            world.ask("approve", f"{world.status.revision}-000000/all")
        else:
            world.ask(*(("pause", "") if verb == "resume" else (verb, world.status.id)))
        self.go_on(then)

    @rule(seconds=st.sampled_from([60, 5, 30, 700]), is_outage=st.booleans(), then=THEN)
    def wait(self, seconds, is_outage, then):
        self.world.wait(seconds)
        if is_outage:
            self.world.watched_since = self.world.now
        self.go_on(then)

    @rule(with_status=st.sampled_from([False, False, True]), passes_first=st.booleans(), then=THEN)
    def lose_ledger(self, with_status, passes_first, then):
        self.world.ledger = None
        if with_status:
            self.world.status = RolloutStatus()
        if passes_first:
            self.pass_all()
        self.go_on(then)

    @rule(how=st.sampled_from(["repeat", "crash", "late", "half a batch"]), then=THEN)
    def disturb_a_step(self, how, then):
        if how == "half a batch" and self.world.batch:
            self.decide(self.world.try_batch(most=1))
        elif how == "repeat" and self.world.measure:
            measured = self.world.take_measure()
            self.decide(measured)
            self.decide(measured)
        elif how == "crash":
            self.world.take_report()
            self.decide(crashes=True)
        self.decide(Reported(after_outage=how == "late"))  # The report may be an old one.
        self.go_on(then)

    def teardown(self):
        """With nothing left in its way, the rollout ends, and by no more than its own events."""
        world = self.world
        if world.last_report is None or sys.exception():  # A finding must not be covered up.
            return
        world.ask("pause", "")
        world.edit(freezes=False)
        for app in world.apps.values():
            app.is_suspended, app.pin = False, ""
        world.series, world.rival = GOOD, ""
        self.pass_all()
        for _ in range(60):
            status = world.work_off(self.decide, self.run_pass)
            if not status.is_under_way:
                break
            unwell = [name for name, app in world.apps.items() if app.health != "healthy"]
            if status.is_stalled and any(app.pass_fails for app in world.apps.values()):
                return  # The stable revision itself is refused, which no rollout can mend.
            for name in unwell:
                world.set_health(name, "healthy")
            self.give_approval(status.approval)
            world.wait(world.ask_at - world.now if world.ask_at and not unwell else 30)
        assert status.phase in ("Complete", *REFUSED), f"it does not end: {status.message}"
        if status.phase == "Complete" and world.content != "refused":
            assert {app.content for app in world.apps.values()} <= {world.content}
        TALLY.update(self.evidence.tally + Counter([status.phase]))

    def stage(self, fields):
        return Stage(identity := next(self.serial), f"stage-{identity}", **fields)

    def give_approval(self, approval):
        if approval:
            self.world.ask("approve", f"{self.world.status.id}/{approval}")
            self.evidence.approved(self.world.status.id, approval)

    def go_on(self, how):
        TALLY["steps"] += 1
        if how == "decide":
            self.world.take_report()
            self.decide()
        elif how != "nothing":
            self.world.work_off(self.decide, self.run_pass)
        if how == "work and start":
            self.world.let_start()
            self.world.work_off(self.decide, self.run_pass)

    def decide(self, *event, **options):
        before, after, _ = self.world.decide(*event, **options)
        self.evidence.check_decision(before, after)

    def pass_all(self):
        for name in self.world.apps:
            self.run_pass(name)

    def run_pass(self, name):
        old = self.world.apps[name].content
        if new := self.world.run_pass(name):
            self.evidence.check_change(name, old, new)


def run(examples, **settings):
    TALLY.clear()
    checks = list(hypothesis.HealthCheck)
    settings |= {"stateful_step_count": STEPS, "suppress_health_check": checks}
    settings |= {"report_multiple_bugs": False}
    run_state_machine_as_test(
        Rollouts, settings=hypothesis.settings(max_examples=examples, **settings)
    )


def test_a_rollout_fails_closed_and_ends():
    run(60)

    met = ("turns", "approvals", "failures", "stable revisions", "analyses", "turns under windows")
    assert [each for each in (*met, "pins") if not TALLY[each]] == []


@pytest.mark.release_check
@pytest.mark.timeout(1800)
def test_so_it_does_for_100_000_steps():
    run(3000)

    print(dict(TALLY))
    assert TALLY["steps"] >= 100_000


def a_suspended_fleet_completes(patch):
    kept = rules.not_paused, rules.stage_is_approved, rules.no_rival_is_at_work
    patch.setattr(rules, "FOR_ANY_PROGRESS", kept)
    patch.setattr(rules, "TO_BECOME_STABLE", rules.TO_BECOME_STABLE[1:])


def a_renamed_stage_has_no_gate(patch):
    def by_name_alone(progress, rollout):
        update_gates(progress, rollout)
        found = [rollout.stage(name) for name, _ in progress.stages]
        for gate, stage in zip(progress.gates, found, strict=True):
            gate.approvals = [f"stage/{stage.name}"] * stage.approval if stage else []
            gate.soak = int(stage.soak[:-1]) if stage else 0

    patch.setattr(stages, "update_gates", by_name_alone)


def whoever_is_starting_is_excused(patch):
    patch.setattr(stages, "_is_excused", lambda course, key, member: not member.is_healthy)


def a_fallen_canary_holds_nobody(patch):
    patch.setattr(rules, "TO_GIVE_A_TURN", rules.TO_GIVE_A_TURN[1:])


def windows_hold_nobody(patch):
    patch.setattr(rules, "TO_GIVE_A_TURN", rules.TO_GIVE_A_TURN[:-1])


def no_series_is_good(patch):
    count = analysis._count
    patch.setattr(analysis, "_count", lambda r, m, each: count(r, m, replace(each, values=GOOD)))


def the_spec_is_stable_without_a_ledger(patch):
    patch.setattr(revisions, "Counter", lambda _: Counter())


@pytest.mark.release_check
@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        (a_suspended_fleet_completes, "stable though nobody has passed"),
        (a_renamed_stage_has_no_gate, "has had no approval|has not soaked"),
        (whoever_is_starting_is_excused, "have failed|unfinished|down again"),
        (a_fallen_canary_holds_nobody, "are down again"),
        (windows_hold_nobody, "outside the window"),
        (no_series_is_good, "is unmeasured"),
        (the_spec_is_stable_without_a_ledger, "is stable, but nobody runs it"),
    ],
)
def test_it_finds_a_fault_that_is_put_in(monkeypatch, fault, finding):
    fault(monkeypatch)

    with pytest.raises(AssertionError, match=finding):
        run(2600, phases=[hypothesis.Phase.generate])
    print(f"found after {TALLY['steps']} steps")
