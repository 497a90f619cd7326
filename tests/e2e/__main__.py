"""Runs the tests that need real containers. Other arguments go to pytest."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from template_operator.errors import CommandError
from template_operator.tools import PROGRAMS, program
from tests.e2e import image_builds, session
from tests.e2e.node import containment, servers, stand_ins
from tests.support import prometheus

_ONLY_ON_OUR_NODE = [Path(__file__).with_name(f"test_{n}.py") for n in ("walkthroughs", "analysis")]


def main():
    parser = argparse.ArgumentParser(prog="make e2e", description=__doc__, allow_abbrev=False)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--context", help="use this cluster instead of a node of our own")
    where.add_argument("--image", action="store_true", help="build the image, and test that")
    options, for_pytest = parser.parse_known_args()
    if options.context is None:
        containment.require_support()
    for name in PROGRAMS:
        program(name)
    with tempfile.TemporaryDirectory(prefix="e2e-") as scratch:
        folder = Path(scratch)
        if options.context is not None:
            return _on_context(options.context, folder, for_pytest)
        servers.install()
        prometheus.program()
        (folder / "images").mkdir()
        stand_ins.write_archive(folder / "images" / "stand-ins.tar")
        if options.image:
            image_builds.write_archives(folder / "images")
        suite = "image" if options.image else "local"
        return containment.run([sys.executable, "-m", "tests.e2e.node", folder, suite, *for_pytest])


def _on_context(name, folder, for_pytest):
    """Copies that one context, so that nothing can reach the current one."""
    view = [program("kubectl"), "config", "view", "--minify", "--flatten", f"--context={name}"]
    found = subprocess.run(view, capture_output=True, text=True)
    if not name or found.returncode != 0:
        raise CommandError(f"can't use the context {name!r}: {found.stderr.strip() or 'no name'}")
    os.umask(0o077)
    (folder / "kubeconfig").write_text(found.stdout)
    print("The walkthroughs and the analysis are left out, as they need our own node.", flush=True)
    left_out = (f"--ignore={path}" for path in _ONLY_ON_OUR_NODE)
    return session.run_with_local_operator(folder, [*left_out, *for_pytest])


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CommandError as error:
        sys.exit(f"error: {error}")
