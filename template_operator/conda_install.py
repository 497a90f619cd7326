"""Installs one conda-forge package: `conda_install.py SPEC PREFIX CACHE`.

`tools` runs this as a child process, which keeps rattler's threads, memory and event loop out
of the operator. Progress goes to stderr, the cause of a failure to stdout.
"""

import asyncio
import os
import sys
from pathlib import Path


async def _install(spec: str, prefix: Path, cache: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, prefix, cache_dir=cache / "packages", show_progress=sys.stderr.isatty()
    )


def _main(spec: str, prefix: str, cache: str) -> int:
    try:
        asyncio.run(_install(spec, Path(prefix), Path(cache)))
    except KeyboardInterrupt:
        print("interrupted", flush=True)
        return 1
    except Exception as error:  # rattler's errors share no narrower base class
        print(" ".join(str(error).split()), flush=True)
        return 1
    return 0


if __name__ == "__main__":
    # Skips the interpreter's shutdown, which rattler's native threads would race with.
    os._exit(_main(*sys.argv[1:]))
