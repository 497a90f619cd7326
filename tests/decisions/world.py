"""A Template and its instances as plain values, with the watcher, the workflow and the passes.

The rules under test are the real ones. All that they would read from a cluster is played here.
"""

import copy
from dataclasses import dataclass, field, replace

from crds.refs import ObjectRef
from crds.rollout import Rollout, RolloutStatus, edition_of
from rollouts.actions import AskForReport, Measure, Tell, Try
from rollouts.decide import decide
from rollouts.events import DryRun, Examined, Measured, Measurement, Reported, Tried
from rollouts.ledger import Ledger
from rollouts.member import Member
from rollouts.pins import pinned_record
from rollouts.report import Report
from rollouts.settings import Content, Settings
from tests.support.manifests import GROUP

# A content's name says what it does: `bad` is Degraded, `refused` fails its dry run and its pass,
# `pods` replaces Pods, and `drops` leaves an orphan that may hold data.
CONTENTS = ("one", "two", "bad", "refused", "pods", "drops")
MIN_SOAK = 30
WINDOW = {"kind": "allow", "schedule": "*/20 * * * *", "duration": "10m"}
METRIC = {
    "name": "errors",
    "prometheus": {"address": "https://prometheus.invalid", "query": "errors"},
    "thresholdRange": {"max": 1},
    "count": 2,
}
GOOD, BAD, NO_SERIES = ("0.0", "1.0"), ("0.0", "1.5"), ()


def is_in_window(moment):
    return moment % 1200 < 600


@dataclass
class App:
    ring: int = 0
    is_suspended: bool = False
    has_status: bool = False
    content: str | None = None
    applied: int | None = None
    stays: bool = False
    pass_fails: bool = False
    turn: str | None = None
    observed_turn: str | None = None
    health: str = "starting"
    """Or `healthy`, or `broken`."""
    since: float = 0
    pods_soak_until: float | None = None
    keeps_data: bool = False
    pin: str = ""

    @property
    def is_healthy(self):
        return self.health == "healthy" and self.content is not None and not self.pass_fails

    @property
    def problem(self):
        return "ApplyFailed" if self.pass_fails else "Degraded" if self.health == "broken" else None

    def as_member(self, name):
        return Member(
            "team",
            name,
            is_exempt=self.is_suspended or bool(self.pin),
            pin=self.pin,
            is_suspended=self.is_suspended,
            is_new=not self.has_status,
            was_applied=self.content is not None,
            content=self.content,
            applied=self.applied,
            stays=self.stays,
            turn=self.turn,
            observed_turn=self.observed_turn,
            is_healthy=self.is_healthy,
            since=self.since if self.content else None,
            soaks_until=self.pods_soak_until and "later",
            problem=self.problem,
            lack="" if self.is_healthy else f"{name} is unwell",
            kept=(ObjectRef("v1", "Secret", "team", name),) * self.keeps_data,
        )


@dataclass
class Stage:
    """It keeps its identity through edits, which the rules are not told."""

    identity: int
    name: str
    ring: int | None = None
    count: int | None = None
    approval: bool = False
    soak: int = 0
    is_measured: bool = False
    windows: list | None = None

    metric: dict = field(default_factory=METRIC.copy)

    def as_spec(self):
        rings = ["0", "1", "2"] if self.ring is None else [str(self.ring)]
        rule = {"key": "ring", "operator": "In", "values": [*rings, f"for-{self.identity}"]}
        rules = {"count": self.count, "approval": self.approval, "soak": f"{self.soak}s"}
        rules |= {"windows": self.windows, "analysis": [self.metric] * self.is_measured}
        return {"name": self.name, "selector": {"matchExpressions": [rule]}} | rules


@dataclass
class World:
    content: str = "one"
    stages: list = field(default_factory=list)
    rules: dict = field(default_factory=dict)
    """The other fields of `spec.rollout`."""
    freezes: bool = False
    generation: int = 1
    requests: dict = field(default_factory=dict)
    apps: dict = field(default_factory=dict)
    ledger: Ledger | None = None
    status: RolloutStatus = field(default_factory=RolloutStatus)
    now: float = 1000
    watched_since: float = 0
    batch: Try | None = None
    measure: Measure | None = None
    series: tuple = GOOD
    """Each query gives these values."""
    measured: list = field(default_factory=list)
    """Each has the ID of the try, the index of the stage, and the values."""
    rival: str = ""
    notices: list = field(default_factory=list)
    ask_at: float | None = None
    last_report: tuple | None = None
    """The report, and the instances as they really were then."""

    @property
    def rollout(self):
        spec = {"notify": [{"secretRef": {"name": "chat"}}]} | self.rules
        return Rollout.model_validate(spec | {"stages": [s.as_spec() for s in self.stages]})

    @property
    def edition(self):
        return edition_of(
            {"metadata": {"generation": self.generation, "annotations": self.requests}}
        )

    def edit(self, **changes):
        vars(self).update(changes, generation=self.generation + 1)

    def ask(self, verb, value):
        self.requests = self.requests | {f"{GROUP}/rollout-{verb}": value}

    def set_health(self, name, health):
        app = self.apps[name]
        if app.content and app.health != health:
            app.health, app.since = health, self.now
            app.pods_soak_until = app.pods_soak_until and self.now + MIN_SOAK

    def let_start(self):
        for name, app in self.apps.items():
            if app.health == "starting":
                self.set_health(name, "broken" if app.content == "bad" else "healthy")

    def wait(self, seconds):
        self.now += seconds
        for app in self.apps.values():
            if app.is_healthy and (app.pods_soak_until or 0) <= self.now:
                app.pods_soak_until = None

    def ledger_for(self, apps):
        return self.ledger or Ledger.recovered(
            self.status, {k: a.as_member(k) for k, a in apps.items()}
        )

    def run_pass(self, name):
        """Returns the content, if the instance has changed to another."""
        app, ledger = self.apps[name], self.ledger_for({name: self.apps[name]})
        app.observed_turn, app.has_status = app.turn, True
        if app.is_suspended or (self.freezes and app.content):
            return None
        contents = {each.revision: each.digest for each in ledger.revisions}
        default = contents.get(ledger.default_revision, self.content)
        number = ledger.revision_for(name, app.content, default, self.generation)
        if app.pin:
            if (record := pinned_record(ledger, app.pin)) is None:
                return None
            number = record.revision
        content, app.stays = contents.get(number, self.content), number is None
        if app.pass_fails != (content == "refused" and not app.stays):
            app.pass_fails, app.since = not app.pass_fails, self.now
        if app.stays or app.pass_fails:
            app.applied = None if app.stays else app.applied
            return None
        is_on_trial = number != ledger.default_revision and not app.pin
        is_change = content != app.content
        app.applied, app.keeps_data = number, content == "drops" and is_on_trial
        if is_change:
            app.content, app.health, app.since = content, "starting", self.now
        has_new_pods = content == "pods" and is_on_trial
        if is_change or not has_new_pods:
            app.pods_soak_until = self.now + MIN_SOAK if has_new_pods else None
        return content if is_change else None

    def take_report(self):
        members = {name: app.as_member(name) for name, app in self.apps.items()}
        report = Report(members, self.edition, self.now, self.watched_since, self.rival)
        self.last_report = report, copy.deepcopy(self.apps)

    def try_batch(self, most=None):
        def examine(candidate):
            if (app := self.apps.get(candidate.key)) is None:
                return Examined(candidate.key)
            stages = tuple(s.name for s in self.stages if s.ring in (None, app.ring))
            failure = DryRun(reason="ApplyFailed", message="no", fails_already=app.pass_fails)
            dry_run = failure if self.content == "refused" else DryRun(changed=1)
            return Examined(candidate.key, stages, dry_run if candidate.needs_dry_run else None)

        examined = tuple(map(examine, self.batch.candidates[:most]))
        return Tried(self.batch.rollout_id, self.generation, examined)

    def take_measure(self):
        stage = self.ledger.progress.stage if self.ledger else None
        self.measured.append((self.measure.rollout_id, stage, self.series))
        taken = tuple(Measurement(*due, self.series) for due in self.measure.due)
        return Measured(self.measure.rollout_id, self.now, taken)

    def decide(self, event=Reported(), *, crashes=False):  # noqa: B008
        """Decides on the last report. Returns the ledgers before and after, and the actions."""
        report, apps = self.last_report
        before = self.ledger_for(apps)
        baseline = before.baseline and _described(before.baseline["name"])
        settings = Settings(
            self.rollout, _described(self.content), self.generation, self.edition, self.requests
        )
        settings = replace(settings, freezes=self.freezes, baseline=baseline, decided_at=self.now)
        stored = before.model_dump_json()
        after, actions = decide(before, settings, report, event)
        assert before.model_dump_json() == stored
        if after is not before:
            self.ledger = Ledger.model_validate_json(after.model_dump_json())
            self.notices, self.ledger.notices = self.notices + after.notices, []
            self.status = after.status()
        self.batch = next((each for each in actions if isinstance(each, Try)), None)
        self.measure = next((each for each in actions if isinstance(each, Measure)), None)
        asks = (self.now + each.seconds for each in actions if isinstance(each, AskForReport))
        self.ask_at = next(asks, None)
        for action in actions:
            if isinstance(action, Tell) and action.key in self.apps and not crashes:
                self.apps[action.key].turn = action.turn
        return before, after, actions

    def work_off(self, decide=None, run_pass=None):
        """Lets the operator work until it waits for instances, for people or for a timer.

        As in the cluster, a report comes only after a change, or when the workflow asks for one.
        """
        decide, run_pass = decide or self.decide, run_pass or self.run_pass
        for _ in range(50):
            for name, app in self.apps.items():
                if not app.has_status or app.turn != app.observed_turn:
                    run_pass(name)
            report, apps = self.last_report or (None, None)
            has_news = apps != self.apps or (report.edition, report.rival) != (
                self.edition,
                self.rival,
            )
            if self.batch and report.edition == self.edition:
                decide(self.try_batch())
            elif self.measure and report.edition == self.edition:
                decide(self.take_measure())
            elif has_news or (self.ask_at is not None and self.ask_at <= self.now):
                self.take_report()
                decide()
            else:
                return self.status
        raise AssertionError(f"the operator does not come to rest: {self.status}")


def _described(name):
    return Content(digest=name, mark=name)
