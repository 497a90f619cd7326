"""Proof that the campaign's audit can tell right from wrong."""

from types import SimpleNamespace

import pytest

from tests.chaos import rollouts, sets
from tests.chaos.audit import Audit
from tests.chaos.ledger import Deletion, Entries, Report, Write
from tests.chaos.model import (
    CREATED_ONCE,
    Approval,
    Content,
    Inputs,
    Instance,
    Ref,
    Template,
    Version,
    World,
)

INPUTS = Inputs(0, "plain", ())


@pytest.fixture
def judge():
    """Revision 20 drops `settings`, and 30 has it again. The instance is deleted at 40."""
    template = Template("template", "revert", None, None)
    instance = Instance("team", "app", 1, template, INPUTS, live={"metadata": {"uid": "owner"}})
    instance.generations[1] = 10, 0
    for generation, (moment, parts) in enumerate(
        {10: ["settings"], 20: [], 30: ["settings"]}.items()
    ):
        template.version = template.last_good = Version(moment, tuple(parts), keepsake=1)
        template.generations[generation + 1] = moment, template.version
        instance.inputs_changed(moment)
    instance.delete(40)
    audit = Audit(World(instances=[instance]))
    return lambda **entries: " ".join(audit.findings(Entries(**entries)))


def write(name, revision, moment, generated=None, uid="uid", watched=True, kind="ConfigMap"):
    content = Content(str(revision), str(INPUTS)) if revision else CREATED_ONCE
    return Write(Ref(kind, "team", name), uid, "owner", content, generated, moment, watched)


def deletion(name, created, deleted, earliest=None):
    ref = Ref("ConfigMap", "team", name)
    return Deletion(ref, "uid", "owner", created, earliest or deleted, deleted)


@pytest.mark.parametrize(
    ("name", "created", "deleted", "is_wrong"),
    [
        ("app-settings", 11, 15, True),
        ("app-settings", 11, 25, False),
        ("app-settings", 11, 35, False),
        ("app-settings", 31, 35, True),
        ("app-anchor", 11, 35, True),
        ("app-anchor", 11, 45, False),
        ("app-keepsake-1-1", 11, 45, True),
    ],
)
def test_a_deletion_needs_a_moment_when_the_object_was_unwanted(
    judge, name, created, deleted, is_wrong
):
    assert bool(judge(deletions=[deletion(name, created, deleted)])) == is_wrong


@pytest.mark.parametrize(
    ("earliest", "deleted", "is_wrong"),
    [(32, 32, False), (35, 35, True), (32, 35, False), (45, 45, False)],
)
def test_no_deletion_may_follow_a_ready_that_has_the_object_back(
    judge, earliest, deleted, is_wrong
):
    found = judge(
        writes=[write("app-anchor", 30, 31)],
        reports=[Report("owner", 1, 3, 33)],
        deletions=[deletion("app-settings", 11, deleted, earliest)],
    )
    assert ("wanted it back since 30" in found) == bool(found) == is_wrong


@pytest.fixture
def scene():
    """An instance that is in sync at 10, on a Template with all that may hold data."""
    version = Version(10, ("token", "password", "claim", "scratch"))
    template = Template("template", "revert", version, version)
    instance = Instance("team", "app", 1, template, INPUTS, live={"metadata": {"uid": "owner"}})
    instance.inputs_changed(10)
    instance.settled(instance.wanted, frozen=False, has_saved_render=True)
    world = World(instances=[instance])
    audit = Audit(world)

    def publish(moment, *parts):
        template.version = template.last_good = Version(moment, parts)
        instance.inputs_changed(moment)

    def judge(*writes, deletions=()):
        return " ".join(audit.findings(Entries(list(writes), list(deletions))))

    return SimpleNamespace(world=world, instance=instance, publish=publish, judge=judge)


def test_what_may_hold_data_goes_only_with_consent(scene):
    def judge(name, created, deleted):
        ref = Ref("PersistentVolumeClaim", "team", name)
        return scene.judge(deletions=[Deletion(ref, "uid", "owner", created, deleted, deleted)])

    scene.publish(20)
    claim = scene.instance.ref("PersistentVolumeClaim", "claim")
    scene.instance.approvals += [Approval(22, {scene.instance.token}), Approval(30, {claim})]
    scene.instance.delete(50)

    assert not judge("app-scratch", 11, 21)
    assert "without consent" in judge("app-claim", 11, 25)
    assert not judge("app-claim", 11, 31)
    assert "without consent" in judge("app-claim", 35, 45)
    assert not judge("app-claim", 35, 51)


def token(revision, moment, generated, uid="uid"):
    return write("app-token", revision, moment, generated, uid, kind="Secret")


def test_a_templates_value_changes_once_for_each_rotation_and_for_nothing_else(scene):
    scene.publish(20, "token")
    assert not scene.judge(token(10, 11, "a"), token(20, 21, "a"))
    scene.instance.rotated(30, "request", renews_token=True, token_value="a")

    assert "nobody asked for" in scene.judge(token(20, 25, "b"))
    assert not scene.judge(token(20, 31, "c"))
    assert "nobody asked for" in scene.judge(token(20, 32, "d"))


def test_a_charts_value_changes_exactly_with_its_version_or_values(scene):
    scene.instance.template.is_chart = True
    scene.publish(20, "token")
    assert not scene.judge(token(10, 11, "a"), token(20, 21, "b"))
    assert "nobody asked for" in scene.judge(token(20, 22, "c"))
    scene.publish(30, "token")
    assert "kept its generated value" in scene.judge(token(30, 31, "c"))


def test_an_object_that_someone_deletes_returns_with_its_value_unless_that_is_lost(scene):
    scene.world.deleted_by_hand |= {"first", "second", "third"}
    assert not scene.judge(token(10, 11, "a", "first"), token(10, 12, "a", "second"))
    assert "nobody asked for" in scene.judge(token(10, 13, "b", "third"))

    scene.instance.values.lose_record()

    assert not scene.judge(token(10, 14, "c", "fourth"))
    assert "nobody asked for" in scene.judge(token(10, 15, "d", "fourth"))


def test_a_restored_object_keeps_the_value_of_its_backup(scene):
    scene.world.restored.add("restored")
    assert not scene.judge(token(10, 11, "newer"), token(10, 12, "older", "restored"))
    assert "nobody asked for" in scene.judge(token(10, 13, "newer", "restored"))


def test_a_create_only_value_lasts_as_long_as_its_object(judge):
    assert not judge(writes=[write("app-password", None, 11, uid, uid) for uid in "ab"])
    assert "new generated value" in judge(writes=[write("app-password", None, 21, "c", "b")])


def test_no_value_moves_to_another_object(judge):
    writes = [write("app-password", None, 11, "a"), write("app-token", 10, 12, "a", "other")]
    assert "the generated value of" in judge(writes=writes)


def test_no_object_goes_back_to_an_older_revision(judge):
    writes = [write("app-anchor", 20, 21), write("app-anchor", 10, 22)]
    assert "went from revision 20 to 10" in judge(writes=writes)


@pytest.mark.parametrize(
    ("written_at", "watched", "is_wrong"), [(21, True, False), (23, True, True), (23, False, False)]
)
def test_ready_may_not_come_before_the_objects(judge, written_at, watched, is_wrong):
    writes = [write("app-anchor", 10, 11), write("app-anchor", 20, written_at, watched=watched)]
    assert bool(judge(writes=writes, reports=[Report("owner", 1, 2, 22)])) == is_wrong


def test_ready_may_not_return_to_an_older_generation(judge):
    reports = [Report("owner", 1, 2, 22), Report("owner", 1, 1, 23)]
    assert "stale generation" in judge(writes=[write("app-anchor", 20, 21)], reports=reports)


@pytest.fixture
def judge_order():
    """Revision 20 has waves and a child. It is published while the dependency fails, 15 to 25."""
    version = Version(20, ("sub",), has_waves=True)
    template = Template("template", "revert", version, version, generations={1: (20, version)})
    instance = Instance("team", "app", 1, template, INPUTS, live={"metadata": {"uid": "owner"}})
    instance.depends_on_base = True
    audit = Audit(World(instances=[instance], base_outages=[["team", 15, 25]]))
    return lambda *writes: " ".join(audit.findings(Entries(writes=list(writes))))


def test_no_revision_may_be_written_while_the_dependency_fails(judge_order):
    assert "while its dependency was failing" in judge_order(write("app-settings", 20, 24))
    assert not judge_order(write("app-settings", 20, 26))


def test_no_wave_may_be_written_before_the_earlier_one_has_passed(judge_order):
    assert "before the child" in judge_order(write("app-anchor", 20, 26))
    assert not judge_order(write("app-sub-leaf", 20, 27, uid="leaf"), write("app-anchor", 20, 28))


@pytest.mark.parametrize(
    ("flaw", "name", "moment", "finding"),
    [
        (None, "early-2", 45, ""),
        (None, "early-2", 35, "while early-1 had not finished"),
        (None, "rest-1", 45, "before its turn"),
        (None, "early-1", 22, "before the approval"),
        ("past-the-canary", "early-2", 45, "beyond the failure budget"),
        ("refused", "canary", 5, "its preflight had to fail"),
    ],
)
def test_a_version_may_reach_an_instance_only_in_its_turn(flaw, name, moment, finding):
    written, passed = {"canary": 10, "early-1": 30}, {"canary": 20, "early-1": 40}
    version = rollouts.Version(2, flaw, 25, written, passed)
    found = [text.partition(", ")[2] for text in rollouts.judge_write(version, name, moment)]
    assert [finding in text for text in found] == [True] * bool(finding)


@pytest.mark.parametrize(
    ("namespace", "moment", "seen_at", "expected"),
    [
        ("member-4", 20, 100 + sets.GRACE, []),
        ("member-4", 20, 101, ["within its grace period"]),
        ("member-4", 5, 200, ["though it had not left by itself"]),
        ("member-1", 20, 200, ["though it had not left by itself"]),
        (sets.WITH_DATA, 20, 200, ["with its data and without an approval"]),
    ],
)
def test_a_removal_from_a_set_is_judged(namespace, moment, seen_at, expected):
    absences = dict.fromkeys(["member-4", sets.WITH_DATA], sets.Absence(10, 100))
    found = sets.judge_removal(
        sets.SetModel("plain", absences=absences), namespace, moment, seen_at
    )
    assert [text.partition(", ")[2] for text in found] == expected
