"""Recorded histories on disk, one event to a line."""

import itertools
import json
from pathlib import Path

from temporalio.client import WorkflowHistory

from workflows.rollout import REPLACED_WORKFLOWS

FOLDER = Path(__file__).parent / "recorded"

# Each of these holds a worker's host name and process ID. Replay reads none of them.
_IDENTIFYING = {"identity", "workerVersion", "binaryChecksum", "deploymentVersion"}
_BULK = {"taskId", "requestId", "meteringMetadata", "prevAutoResetPoints"}


def recorded():
    return sorted(FOLDER.glob("*.json"))


def load(path):
    history = json.loads(path.read_text())
    started = history["events"][0]["workflowExecutionStartedEventAttributes"]
    return WorkflowHistory.from_json(started["workflowId"], history)


def save(name, history, folder=FOLDER):
    """As the next free `name-N.json`: an old history stands for workflows that still run."""
    events = _scrubbed(history.to_json_dict()["events"])
    lines = ",\n".join(json.dumps(event, separators=(",", ":")) for event in events)
    folder.mkdir(exist_ok=True)
    paths = (folder / f"{name}-{number}.json" for number in itertools.count(1))
    path = next(path for path in paths if not path.exists())
    with path.open("x") as file:
        file.write(f'{{"events":[\n{lines}\n]}}\n')
    return path


def _scrubbed(value):
    if isinstance(value, list):
        return list(map(_scrubbed, value))
    if not isinstance(value, dict):
        return value
    if value.get("kind") == "TASK_QUEUE_KIND_STICKY":  # Named after its worker.
        value = value | {"name": "sticky"}
    return {k: _scrubbed(v) for k, v in value.items() if k not in _IDENTIFYING | _BULK}


def replayed():
    """Leaves out the histories of workflows that an upgrade replaces."""

    def type_of(path):
        return load(path).events[0].workflow_execution_started_event_attributes.workflow_type.name

    return [path for path in recorded() if type_of(path) not in REPLACED_WORKFLOWS]
