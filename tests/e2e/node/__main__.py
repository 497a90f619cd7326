"""Runs inside the namespaces: starts the node, and then the tests. All ends with this process."""

import sys
from pathlib import Path

from template_operator.errors import CommandError
from tests.e2e import session
from tests.e2e.node import containment, servers

_SUITES = {"local": session.run_with_local_operator, "image": session.run_with_image}

if __name__ == "__main__":
    folder, suite, *for_pytest = sys.argv[1:]
    try:
        containment.furnish(Path(folder))
        with servers.running(Path(folder)):
            sys.exit(_SUITES[suite](Path(folder), for_pytest))
    except CommandError as error:
        sys.exit(f"error: {error}")
