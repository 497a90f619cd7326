"""A small fleet whose Template is rolled out again and again while the faults strike.

The campaign plays the application: an instance passes its gate only once its ConfigMap has got
the label `go-VERSION`. So it knows of each moment who was unfinished.
"""

import itertools
import math
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from template_operator.stack.local import OPERATOR_NAMESPACE
from tests.chaos.ledger import Ledger
from tests.chaos.objects import moment_of
from tests.support.cluster import ApiError
from tests.support.manifests import GROUP, config_map, instance, manifest, secret, stream, template

STAGED = "staged"
STAGES = (("canary",), ("early-1", "early-2"), ("rest-1", "rest-2"))
AT_ONCE = 1

_NAMES = [name for stage in STAGES for name in stage]
_MEDDLING = ("suspend", "freeze", "change the stages", "lose the ledger")
_ENDED = ("Complete", "RolledBack", "Rejected")
# How a version may go wrong, and the most instances that it may then reach.
_FLAWS = {None: len(_NAMES), "everywhere": 1, "past-the-canary": 1 + AT_ONCE, "refused": 0}
_PASSWORD = "p{% for _ in range(16) %}{{ range(10) | random }}{% endfor %}"
_HEALTH = {
    "match": {"kind": "ConfigMap"},
    "health": {
        "failed": "metadata.annotations.inputs == 'broken'",
        "current": "('go-' + metadata.annotations.revision) in metadata.labels",
    },
}


@dataclass
class Version:
    number: int
    flaw: str | None = None
    approved_at: float = math.inf
    written: dict = field(default_factory=dict)
    """By instance: the moment at which it first had this version."""
    passed: dict = field(default_factory=dict)
    """By instance: the moment from which it could pass its gate."""
    excuses_some: bool = False
    """A fault had left an instance unhealthy before its turn, so it counted apart."""


def judge_write(version, name, moment):
    """What is wrong with that instance getting the version at that moment."""
    said = f"{STAGED}/{name} got version {version.number} at {moment}"
    stage = next(number for number, names in enumerate(STAGES) if name in names)
    earlier = [each for names in STAGES[:stage] for each in names]
    others = [each for each, at in version.written.items() if each != name and at < moment]
    unfinished = [each for each in others if version.passed.get(each, math.inf) > moment]
    if stage and moment < version.approved_at:
        yield f"{said}, before the approval"
    if version.flaw == "refused":
        yield f"{said}, though its preflight had to fail"
    if version.excuses_some:
        return
    if any(version.passed.get(each, math.inf) > moment for each in earlier):
        yield f"{said}, before its turn"
    if len(unfinished) >= AT_ONCE:
        yield f"{said}, while {', '.join(unfinished)} had not finished"
    if len(others) >= _FLAWS[version.flaw] > 0:
        yield f"{said}, beyond the failure budget"


class Rollouts:
    """A context manager."""

    def __init__(self, stack, cluster, tally):
        self.live = []
        """The Template and the instances, for as long as they should exist."""
        self._cluster = cluster
        self._tally = tally
        self._ledger = Ledger(stack, [STAGED], ["ConfigMap", "Secret"])
        self._numbers = itertools.count(1)
        self._versions = {}
        self._stable = self._newest = self._ended = None
        self._passwords = {}
        self._findings = []
        self._early = "early"
        self._is_left_alone = False
        self._hold = None
        """How the fleet is being held up, if it is: `suspend` or `freeze`."""

    def __enter__(self):
        self._ledger.__enter__()
        return self

    def __exit__(self, *_):
        self._ledger.__exit__()

    @property
    def workflow_id(self):
        return "rollout/{namespace}/{name}/{uid}".format(**self.live[0]["metadata"])

    def comes_to_rest(self):
        self.step()
        return self._ended is self._newest and not self._hold and self._status() is not None

    @contextmanager
    def left_alone(self):
        """It gets its approvals, but no edit."""
        self._is_left_alone = True
        yield
        self._is_left_alone = False

    def begin(self):
        """The namespace is not trusted, so the fleet writes as the tenant identity."""
        cluster = self._cluster
        cluster.apply(manifest("v1", "Namespace", STAGED))
        self.live = [self._publish(None)]
        self._stable = self._newest
        for name in _NAMES:
            made = instance(name, STAGED, "fleet")
            made["metadata"]["labels"] = {"stage": name.partition("-")[0]}
            self.live.append(cluster.apply(made))

    def step(self, chance=None):
        """Does what the application and its people would. With `chance`, that may be an edit."""
        if not self.live:
            return None
        chance = None if self._is_left_alone else chance
        self._let_pass()
        if self._hold and (chance is None or chance.random() < 0.4):
            return self._end_hold()
        status = self._status()
        if status is None:
            return None
        version = self._newest
        version.excuses_some |= bool(status["unhealthyBefore"])
        if status["phase"] in _ENDED and self._ended is not version:
            self._note_end(version, status)
        if chance and chance.random() < (0.1 if status["phase"] in _ENDED else 0.3):
            return self._meddle(chance.choice(_MEDDLING), status["phase"])
        may_edit = status["phase"] in _ENDED or (status.get("approval") and not version.flaw)
        if chance and may_edit and (status["phase"] in _ENDED or chance.random() < 0.2):
            self._tally["rollouts superseded"] += status["phase"] not in _ENDED
            self._publish(chance.choice([None, None, *_FLAWS]))
            return f"{self._newest}"
        if approval := status.get("approval"):
            self._answer(version, status["id"], approval)
        return None

    def differences(self):
        if not self.live:
            return
        self.step()
        if self._ended is not self._newest:
            yield f"the rollout of {self._newest} has not ended: {self._status()}"
            return
        running = {name: number for name, number, _ in self._main_objects()}
        # A revision that is rejected leaves a canary on the one that it has superseded.
        names = _NAMES[self._newest.flaw == "refused" :]
        for name in names:
            if running.get(name) != self._stable.number:
                yield f"{STAGED}/{name} runs {running.get(name)}, not {self._stable.number}"

    def findings(self):
        """From all writes and deletions since the last call."""
        entries = self._ledger.take_entries()
        writes = [each for each in entries.writes if each.ref.name.endswith("-main")]
        for write in writes:
            version, name = self._versions[int(write.content.revision)], write.ref.name[:-5]
            if name not in version.written:
                version.written[name] = write.moment
                if version.number > 1 and write.watched:
                    self._tally["turns judged"] += 1
                    self._findings += judge_write(version, name, write.moment)
        for write in (each for each in entries.writes if each.generated):
            if self._passwords.setdefault(write.ref, write.generated) != write.generated:
                self._findings.append(f"{write.ref} got a new generated value at {write.moment}")
        for deletion in entries.deletions if self.live else ():
            if deletion.ref.kind == "Secret":
                self._findings.append(f"{deletion.ref} was deleted at {deletion.deleted}")
        found, self._findings = self._findings, []
        return found

    def end(self):
        live, self.live = self.live, []
        for each in live:
            self._cluster.delete(each)

    def _meddle(self, how, phase):
        """None of these may let a version reach anyone sooner, or change how its rollout ends."""
        if how in ("suspend", "freeze"):
            if self._hold:
                return None
            self._hold = how
        if how == "suspend":
            self._suspend(True)
        elif how == "lose the ledger":
            label = f"{GROUP}/revisions={self.live[0]['metadata']['uid']}"
            for record in self._cluster.list("Secret", OPERATOR_NAMESPACE, label):
                self._cluster.delete(record, missing_ok=True)
        else:
            if how == "change the stages":
                self._early = "early" if self._early != "early" else "early-renamed"
            self._apply(self._newest)
        self._tally[f"rollouts met with: {how}"] += 1
        return f"{how}, at {phase}"

    def _end_hold(self):
        how, self._hold = self._hold, None
        if how == "suspend":
            self._suspend(False)
        else:
            self._apply(self._newest)
        return f"the end of: {how}"

    def _suspend(self, suspends):
        for each in self.live[1:]:
            self._cluster.patch(each, {"spec": {"suspend": suspends}})

    def _publish(self, flaw):
        version = self._newest = Version(next(self._numbers), flaw)
        self._versions[version.number] = version
        return self._apply(version)

    def _apply(self, version):
        """A flawed version drops the Secret with the data, and brings one of its own.

        The Template is in Jinja2, and each Secret has a generated value that must never change.
        """
        flaw = version.flaw
        state = {
            "everywhere": "broken",
            "past-the-canary": '{% if instance.name != "canary" %}broken{% endif %}',
        }.get(flaw, "fine")
        is_broken = state != "fine"
        marks = {"revision": str(version.number), "inputs": state}
        documents = [
            config_map("{{ instance.name }}-main", annotations=marks),
            secret(
                "{{ instance.name }}-" + ("made" if is_broken else "data"),
                annotations={"generated": _PASSWORD},
            ),
            '{% if instance.name == "rest-2" %}{{ fail("refused") }}{% endif %}'
            * (flaw == "refused"),
        ]
        stages = [
            {"name": "canary", "selector": {"matchLabels": {"stage": "canary"}}, "soak": "1s"},
            {
                "name": self._early,
                "selector": {"matchLabels": {"stage": "early"}},
                "approval": True,
            },
        ]
        rollout = {"stages": stages, "maxConcurrent": AT_ONCE, "progressDeadline": "2m"}
        mode = "off" if self._hold == "freeze" else "revert"
        return self._cluster.apply(
            template(
                "fleet",
                STAGED,
                jinja2=stream(*documents),
                mode=mode,
                objectRules=[_HEALTH],
                rollout=rollout,
            )
        )

    def _status(self):
        live = self._cluster.get(self.live[0])
        status = live.get("status", {}).get("rollout", {})
        return (
            status if status.get("observedGeneration") == live["metadata"]["generation"] else None
        )

    def _main_objects(self):
        for obj in self._cluster.list("ConfigMap", STAGED):
            if obj["metadata"]["name"].endswith("-main"):
                number = int(obj["metadata"]["annotations"]["revision"])
                yield obj["metadata"]["name"][:-5], number, obj

    def _let_pass(self):
        for name, number, obj in self._main_objects():
            version = self._versions[number]
            if name not in version.passed and obj["metadata"]["annotations"]["inputs"] != "broken":
                with suppress(ApiError):
                    labelled = self._cluster.patch(
                        obj, {"metadata": {"labels": {f"go-{number}": "true"}}}
                    )
                    version.passed[name] = moment_of(labelled)

    def _answer(self, version, rollout_id, approval):
        """Never a deletion, so that no Secret may ever go, and never for a fleet that is away."""
        is_stage = approval.startswith("stage/early")
        is_unproven = approval.startswith(("untried", "unproven"))
        if is_unproven and (self._hold or approval == "untried" or not version.excuses_some):
            return
        is_sound = is_stage or not (version.flaw or "deletions" in approval)
        request = {"approve": f"{rollout_id}/{approval}"} if is_sound else {"abort": rollout_id}
        annotations = {f"{GROUP}/rollout-{verb}": value for verb, value in request.items()}
        edited = self._cluster.patch(self.live[0], {"metadata": {"annotations": annotations}})
        if is_stage:
            version.approved_at = min(version.approved_at, moment_of(edited))

    def _note_end(self, version, status):
        self._ended, phase = version, status["phase"]
        self._tally[f"rollouts that ended as {phase}"] += 1
        expected = {None: "Complete", "refused": "Rejected"}.get(version.flaw, "RolledBack")
        if phase == "Complete":
            self._stable = version
            if version.number > 1 and not (version.passed or version.excuses_some):
                self._findings.append(f"{version} became stable, though nobody had passed it")
        if phase != expected and not version.excuses_some:
            self._findings.append(f"{version} ended as {phase}: {status['message']}")
