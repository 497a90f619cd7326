"""A child's main program: reads a job, does it, answers, until its input ends."""

import dataclasses
import marshal
import signal
import sys
from typing import Any

from rendering import limits
from rendering.fault import Fault
from rendering.sandbox import process_limits, wire
from rendering.sandbox.jobs import JOBS

# Python seldom returns freed memory, so a child that has grown makes way for a new one.
_RETIRE_ABOVE = 96 * limits.MIB
# The parent enforces the time limit. The alarm is for when it no longer can.
_ALARM_MARGIN_SECONDS = 5


def main() -> None:
    process_limits.die_with_parent()
    process_limits.forbid_core_dumps()
    process_limits.limit_memory(limits.MEMORY_BYTES)
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    while header := requests.read(wire.HEADER_SIZE):
        name, seconds, job = marshal.loads(requests.read(wire.length(header)))
        signal.alarm(seconds + _ALARM_MARGIN_SECONDS)
        result, fault = _attempt(name, job)
        retire = process_limits.resident_bytes() > _RETIRE_ABOVE
        replies.write(wire.frame((result, fault, retire)))
        replies.flush()
        signal.alarm(0)
        del job, result


def _attempt(name: str, job: Any) -> tuple[Any, dict[str, Any] | None]:
    try:
        return JOBS[name](job), None
    except Fault as error:
        return None, dataclasses.asdict(error)
    except MemoryError:
        pass  # Nothing can be allocated until the traceback has let go of the template's data.
    except RecursionError:
        detail = "a value or the template is nested too deeply, or contains itself"
        return None, dataclasses.asdict(Fault("limit", detail))
    except Exception as error:
        return None, dataclasses.asdict(Fault("execution", f"{type(error).__name__}: {error}"))
    return None, dataclasses.asdict(Fault("limit", limits.TOO_MUCH_MEMORY))


if __name__ == "__main__":
    main()
