"""Records workflow histories for tests/test_replay.py. It adds files, and overwrites none."""

import argparse
import asyncio
import os
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from temporalio.service import RPCError

from template_operator.connections import connect_temporal, require_temporal_config
from template_operator.errors import CommandError
from template_operator.stack.local import LocalStack
from tests.histories import files
from tests.histories.scenes import SCENES, Stage
from tests.histories.temporal import Temporal
from tests.support.cluster import Cluster
from tests.support.manifests import manifest
from tests.support.operator import Operator

_SCENES_AT_ONCE = 4


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.histories", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"Scenes to play. Default: {', '.join(SCENES)}."
    )
    parser.add_argument(
        "--workflow-id", help="Play nothing: save this workflow from TEMPORAL_ADDRESS as NAME."
    )
    parser.add_argument("--folder", type=Path, default=files.FOLDER, help="Where the files go.")
    options = parser.parse_args()
    if options.workflow_id and not re.fullmatch(r"[a-z0-9-]+", " ".join(options.names)):
        parser.error("--workflow-id needs one NAME for the file, in lower case with dashes")
    if not options.workflow_id and (unknown := set(options.names) - set(SCENES)):
        parser.error(f"no scene {min(unknown)}; there are {', '.join(SCENES)}")
    try:
        if options.workflow_id:
            histories = {options.names[0]: asyncio.run(_fetch(options.workflow_id))}
        else:
            histories = _play(dict.fromkeys(options.names or SCENES))
    except CommandError as error:
        sys.exit(f"error: {error}")
    for name, history in histories.items():
        path = files.save(name, history, options.folder)
        print(f"{os.path.relpath(path)}: {len(history.events)} events")


async def _fetch(workflow_id):
    temporal = await connect_temporal(require_temporal_config())
    try:
        return await temporal.get_workflow_handle(workflow_id).fetch_history()
    except RPCError as error:
        raise CommandError(f"can't read {workflow_id}: {error.message}") from None


def _play(names):
    with tempfile.TemporaryDirectory() as scratch, LocalStack(Path(scratch), print) as stack:
        # No sweep, whose signals would only add noise.
        operator = Operator(stack, "operator", "run", "--sweep-interval=3600").start()
        try:
            with ThreadPoolExecutor(_SCENES_AT_ONCE) as threads:
                played = list(threads.map(lambda name: _play_one(stack, name), names))
        finally:
            operator.stop()
    return {name: history for histories in played for name, history in histories.items()}


def _play_one(stack, name):
    print(f"Playing {name}\n", end="", flush=True)
    cluster, directory = Cluster(stack), stack.state_dir / name
    cluster.create(manifest("v1", "Namespace", name))
    directory.mkdir()
    return SCENES[name](Stage(cluster, Temporal(stack.temporal.address), name, directory))


if __name__ == "__main__":
    main()
