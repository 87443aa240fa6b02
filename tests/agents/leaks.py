"""Search for a secret."""

import contextlib
from pathlib import Path


def holders(secret, *places):
    """The files in or under these places that hold it."""
    files = [path for place in places for path in (place, *place.rglob("*")) if path.is_file()]
    return [path for path in files if secret.encode() in path.read_bytes()]


def processes_holding(secret, uid, parts=("environ", "cmdline")):
    """The account's processes that have it in their environment or command line."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"\nUid:\t{uid}\t" in (process / "status").read_text():
                found += [
                    process / part for part in parts if secret.encode() in (process / part).read_bytes()
                ]
    return found
