"""Runs the commands of a page of the docs as they stand.

Each `sh` block is run, and each line of a `text` block after it must be in its output, with `…`
for any text. A command that is meant to fail ends in a comment such as `# exits with 1`.
"""

import os
import re
import subprocess
import textwrap
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
_BLOCK = re.compile(r"```(sh|text)\n(.*?) *```", re.DOTALL)
_FAILING = re.compile(r"^(.*?) +# exits with (\d)$", re.MULTILINE)


def blocks(page):
    """The language and the content of each block that is run or compared."""
    return _BLOCK.findall((ROOT / page).read_text())


def follow(page, stack, namespace, folder):
    """As a user whose context has that namespace, beside the examples. Returns each output."""
    config = yaml.safe_load(stack.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = namespace
    (folder / "kubeconfig").write_text(yaml.safe_dump(config))
    (folder / "examples").symlink_to(ROOT / "examples")
    env = os.environ | stack.env | {"KUBECONFIG": str(folder / "kubeconfig")}

    said = []
    for language, block in blocks(page):
        if language == "sh":
            said.append(_run(textwrap.dedent(block), folder, env))
            continue
        lines = [" ".join(line.split()) for line in said[-1].splitlines()]
        for expected in block.splitlines():
            parts = " ".join(expected.split()).split("…")
            pattern = ".*".join(re.escape(part.strip()) for part in parts)
            assert any(re.fullmatch(pattern, line) for line in lines), f"{expected}\n{said[-1]}"
    return said


def _run(script, folder, env):
    script = _FAILING.sub(r"code=0; \1 || code=$?; [ $code = \2 ]", script)
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert result.returncode == 0, script + result.stdout + result.stderr
    return result.stdout
