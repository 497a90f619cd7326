"""`template-operator test`, from the start of its process to its end."""

import asyncio
import tempfile
import time
from pathlib import Path
from statistics import median

import yaml

from template_operator.stack.operator import PROGRAM

CASES = 100
_EXAMPLE = Path(__file__).parents[1] / "examples" / "load-balancer"


async def template_tests(sizes):
    """Each case renders a Deployment and a Service, and has three expectations."""
    suite = yaml.safe_load((_EXAMPLE / "tests" / "test.yaml").read_text())
    case = suite["cases"][0] | {"snapshot": False}
    suite["files"] = [str(_EXAMPLE / "template.yaml")]
    suite["cases"] = [
        case | {"instance": case["instance"] | {"name": f"a{n}"}} for n in range(CASES)
    ]
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test.yaml").write_text(yaml.safe_dump(suite))
        for _ in range(sizes.starts):
            started = time.perf_counter()
            process = await asyncio.create_subprocess_exec(
                *PROGRAM, "test", folder, stdout=asyncio.subprocess.PIPE
            )
            said, _ = await process.communicate()
            assert f"{CASES} passed" in said.decode(), said
            seconds.append(time.perf_counter() - started)
    return {"seconds": median(seconds)}
