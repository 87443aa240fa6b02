"""Install packages from conda-forge with py-rattler, which is itself fetched for the purpose.

It is native code that has been seen to abort, so `main` runs in a process of its own, and is retried.
"""

from __future__ import annotations

import importlib
import json
import os
import subprocess
import sys
from typing import Any, Sequence

from remote_spike.portable import files

_RATTLER = "py-rattler==0.30.*" if sys.version_info >= (3, 10) else "py-rattler==0.25.0"
_FETCH = f"""("$0" -m venv .venv || spike-add-pip) &&
.venv/bin/python -m pip install -q --disable-pip-version-check --only-binary :all: "$@" '{_RATTLER}'"""
_TRIES = 3
_UNSOLVABLE = 3
_HASTY_PIP = ("--retries", "0", "--timeout", "5")
_HASTY_SECONDS = 40


def install(specs: Sequence[str], prefix: str, scratch: str, *, hasty: bool) -> None:
    """Install `specs` in `prefix`, or raise an OSError that says why not.

    If `hasty`, a host with no network gives up soon. The package cache goes with `scratch`.
    """
    seconds, plan = _HASTY_SECONDS if hasty else None, {"specs": specs, "prefix": prefix}
    fetch = ["/bin/sh", "-c", _FETCH, sys.executable, *(_HASTY_PIP if hasty else ())]
    ours = [".venv/bin/python", "-I", "-B", os.environ["SPIKE_PROGRAM"], "setup.conda", json.dumps(plan)]
    try:
        os.makedirs(scratch)
        if subprocess.call(fetch, cwd=scratch, timeout=seconds):
            raise OSError("pip could not install py-rattler, which fetches them.")
        for _ in range(_TRIES):
            files.remove(prefix)
            code = subprocess.call(ours, cwd=scratch, timeout=seconds and 2 * seconds)
            if not code:
                return
            if code == _UNSOLVABLE:
                raise OSError("conda-forge has no such set of packages for this host.")
        raise OSError(f"py-rattler failed {_TRIES} times.")
    except subprocess.TimeoutExpired as error:
        raise OSError("The download took too long.") from error
    finally:
        files.remove(scratch)


def main(plan: dict[str, Any]) -> None:
    import asyncio

    rattler = importlib.import_module("rattler")

    async def fetch() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [*plan["specs"], *["pip"] * any(spec.partition("=")[0] == "python" for spec in plan["specs"])],
            gateway=rattler.Gateway(cache_dir=os.path.abspath("index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, plan["prefix"], os.path.abspath("packages"), show_progress=False)

    code = 0
    try:
        asyncio.run(fetch())
    except Exception as error:
        print(error, flush=True)
        code = _UNSOLVABLE if type(error).__name__ in ("SolverError", "InvalidMatchSpecError") else 1
    os._exit(code)  # its threads can abort an interpreter that shuts down
