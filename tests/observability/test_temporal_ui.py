"""What Temporal's UI shows, read from the API that the UI reads."""

import json
import re
import subprocess

from markdown_it import MarkdownIt

from tests.histories.temporal import Temporal, events_of
from tests.support.manifests import config_map, instance, service, template
from tests.support.temporal_view import workflow_id

MARKUP = "**no** <img src=x> `tick` [link](#x)\n\n# Heading"
KEYWORD_SLOTS = 10


def in_stage(temporal, stage, namespace):
    return temporal.search(f"InstanceStage = '{stage}' AND InstanceNamespace = '{namespace}'")


def summaries(history):
    metadata = [event.user_metadata for event in history.events]
    return {json.loads(each.summary.data) for each in metadata if each.HasField("summary")}


def test_a_blocked_cleanup_explains_itself(cluster, operator, temporal, namespace, webhook):
    kept = config_map("kept")
    cluster.apply(template("web", namespace, kept, config_map("guarded"), service("held")))
    made = cluster.wait_ready(cluster.apply(instance("app", namespace, "web")))
    webhook.reject_deletes("guarded", message=MARKUP)
    held = cluster.patch(service("held", namespace), {"metadata": {"finalizers": ["a.example/b"]}})
    cluster.apply(template("web", namespace, kept))

    cluster.wait_for(lambda: in_stage(temporal, "Blocked", namespace) == {workflow_id(made)})
    by_name = f"InstanceName = 'app' AND InstanceTemplate = '{namespace}/web'"
    assert temporal.search(by_name) == {workflow_id(made)}

    def both_are_blocked():
        [pending] = temporal.pending(made) or [None]
        assert pending and pending.attempt > 1 and pending.HasField("next_attempt_schedule_time")
        details = temporal.details(made)
        return details.count("is blocked") == 2 and (details, pending.last_failure)

    details, failure = cluster.wait_for(both_are_blocked)
    assert "**Step:** Blocked while deleting orphans" in details
    for text in (details, failure.message):
        assert re.search(f"ConfigMap {namespace}/guarded.*denied the request: \\*\\*no", text)
        assert re.search(f"Service {namespace}/held.*finalizer a.example/b", text)
    tags = set(re.findall(r"<(\w+)", MarkdownIt().render(details)))
    assert tags == {"p", "strong", "ul", "li", "code"}
    assert failure.application_failure_info.type == "Blocked"
    assert (failure.stack_trace, failure.HasField("cause")) == ("", False)
    assert summaries(temporal.history(made)) >= {
        f"TemplateInstance {namespace}/app",
        "Render the Template",
        "Validate and apply the objects (3)",
        "Delete or release 2 orphans",
    }

    webhook.allow()
    cluster.patch(held, {"metadata": {"finalizers": None}})
    cluster.wait_for(lambda: in_stage(temporal, "Active", namespace) == {workflow_id(made)})
    assert in_stage(temporal, "Blocked", namespace) == set()


def test_a_finished_cleanup_leaves_the_list(cluster, operator, temporal, namespace, webhook):
    cluster.apply(template("app", namespace, config_map("settings")))
    made = cluster.wait_ready(cluster.apply(instance("app", namespace, "app")))
    webhook.reject_deletes()
    cluster.delete(made)
    cluster.wait_for(lambda: in_stage(temporal, "Blocked", namespace) == {workflow_id(made)})

    webhook.allow()

    cluster.wait_for(lambda: in_stage(temporal, "Ended", namespace) == {workflow_id(made)})
    assert in_stage(temporal, "Blocked", namespace) == set()


def test_a_failing_pass_shows_its_cause(cluster, operator, temporal, namespace):
    made = cluster.apply(instance("app", namespace, "absent"))

    cluster.wait_for(lambda: in_stage(temporal, "Failing", namespace) == {workflow_id(made)})

    details = cluster.wait_for(lambda: "Next look" in (text := temporal.details(made)) and text)
    assert f"`TemplateNotFound: Template {namespace}/absent does not exist" in details
    assert not events_of(temporal.history(made), "activity_task_failed")


def test_the_watcher_registers_the_search_attributes(
    spare_temporal, cluster, new_operator, namespace
):
    new_operator(env={"TEMPORAL_ADDRESS": spare_temporal.address})
    temporal = Temporal(spare_temporal.address)

    cluster.apply(template("app", namespace, config_map("settings")))
    made = cluster.wait_ready(cluster.apply(instance("app", namespace, "app")))

    cluster.wait_for(lambda: in_stage(temporal, "Active", namespace) == {workflow_id(made)})
    assert not events_of(temporal.history(made), "workflow_task_failed")


def test_the_operator_works_without_its_search_attributes(
    spare_temporal, stack, cluster, new_operator, namespace, webhook
):
    taken = [f"--name=Taken{number}" for number in range(KEYWORD_SLOTS)]
    create = ["operator", "search-attribute", "create", f"--address={spare_temporal.address}"]
    types = ["--type=Keyword"] * KEYWORD_SLOTS
    subprocess.run([stack.bin_dir / "temporal", *create, *taken, *types], check=True)
    operator = new_operator(env={"TEMPORAL_ADDRESS": spare_temporal.address})
    temporal = Temporal(spare_temporal.address)

    cluster.apply(template("app", namespace, config_map("settings")))
    made = cluster.wait_ready(cluster.apply(instance("app", namespace, "app")))
    webhook.reject_deletes()
    cluster.delete(made)
    cluster.wait_for(lambda: "is blocked" in temporal.details(made))
    webhook.allow()
    cluster.wait_gone(made)

    assert operator.logs().count("running without search attributes") == 1
    assert not events_of(temporal.history(made), "upsert_workflow_search_attributes")
    assert not events_of(temporal.history(made), "workflow_task_failed")
