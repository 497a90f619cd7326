import socket
import subprocess

import pytest

from rendering.renderer import Renderer
from template_operator.tools import program


@pytest.fixture
async def renderer(tmp_path):
    async with Renderer(lambda version: program(f"helm{version[1:]}"), tmp_path) as started:
        yield started


@pytest.fixture(scope="session")
def local_kubectl():
    """Has kubectl read a file's text and print it in a format. None if it refuses."""
    with socket.socket() as nowhere:
        nowhere.bind(("127.0.0.1", 0))
        server = f"--server=http://127.0.0.1:{nowhere.getsockname()[1]}"

        def run(text, output):
            command = [program("kubectl"), server, "--kubeconfig=/dev/null", "label", "--local"]
            command += ["-f", "-", "seen=yes", "-o", output]
            result = subprocess.run(command, input=text.encode(), capture_output=True)
            return result.stdout.decode() if result.returncode == 0 else None

        yield run
