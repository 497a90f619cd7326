"""Today's workflow code must replay what earlier builds recorded, or an upgrade strands them.

If this fails, put the change behind `InstanceState.version`, and run `make histories`.
"""

import base64
import json
import re

import pytest
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner
from temporalio.workflow import NondeterminismError

from template_operator.worker import WORKFLOWS
from tests.histories import files
from tests.histories.scenes import SCENES
from workflows.payloads import DATA_CONVERTER


async def replay(history):
    runner = SandboxedWorkflowRunner()
    replayer = Replayer(workflows=WORKFLOWS, data_converter=DATA_CONVERTER, workflow_runner=runner)
    return await replayer.replay_workflow(history, raise_on_replay_failure=False)


@pytest.mark.parametrize("path", files.replayed(), ids=lambda path: path.stem)
async def test_a_recorded_history_replays(path):
    failure = (await replay(files.load(path))).replay_failure

    assert failure is None, str(failure)


async def test_a_history_with_other_activities_does_not_replay():
    text = (files.FOLDER / "large-apply-1.json").read_text()
    swapped = text.replace('"activityType":{"name":"apply"}', '"activityType":{"name":"prune"}')

    result = await replay(WorkflowHistory.from_json("swapped", swapped))

    assert isinstance(result.replay_failure, NondeterminismError)


def test_only_the_rollouts_of_0_2_0_are_replaced_instead():
    """`tests/upgrade/test_rollouts.py` shows that they go on."""
    replaced = set(files.recorded()) - set(files.replayed())
    assert {path.stem for path in replaced} == {"rollout-1", "rollback-1"}


def test_every_scene_is_recorded():
    assert set(SCENES) <= {path.stem.rpartition("-")[0] for path in files.replayed()}


def test_no_history_names_the_machine_that_recorded_it():
    for path in files.recorded():
        text = path.read_text()
        payloads = [base64.b64decode(data) for data in re.findall(r'"data":"([^"]*)"', text)]
        everything = text + b" ".join(payloads).decode(errors="replace")
        assert not re.search(r"\d+@\w|127\.0\.0\.1|\.py\b|/(home|root|tmp)/", everything), path


def test_saving_never_overwrites(tmp_path):
    history = files.load(files.recorded()[0])

    saved = [files.save("case", history, tmp_path) for _ in range(2)]

    assert [path.name for path in saved] == ["case-1.json", "case-2.json"]
    assert json.loads(saved[1].read_text()) == json.loads(files.recorded()[0].read_text())
