"""Take a directory's files into the store, reading only those that changed since the last time."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import cast

from remote_spike.model.errors import SpikeError
from remote_spike.portable import files
from remote_spike.portable.changes import Entry, Kind
from remote_spike.store import documents
from remote_spike.store.home import Home, project_key

# A second edit within one tick of the disk's clock keeps a file's signature, and the coarsest disks
# tick every two seconds. So a hash is remembered only for a file that has been quiet for longer.
_QUIET_NS = 2_100_000_000


def take_in(home: Home, directory: Path, chosen: Mapping[str, os.stat_result]) -> list[Entry]:
    index = home.folder("index") / f"{project_key(directory)}.json"
    stored, quiet_since = files.read_json(str(index)), time.time_ns() - _QUIET_NS
    known = stored.get("files", {}) if stored.get("format") == documents.FORMAT else {}
    entries, remembered = [], {}
    for path, status in chosen.items():
        signature = files.signature(status)
        old_signature, digest = known.get(path, ("", ""))
        size = status.st_size
        if old_signature != signature or not home.content.has(digest):
            size, digest = _add(home, f"{directory}/{path}")
        if max(status.st_ctime_ns, status.st_mtime_ns) < quiet_since and size == status.st_size:
            remembered[path] = [signature, digest]
        entries.append(Entry(path, cast("Kind", files.kind_of(status)), size, digest))
    if remembered != known:
        documents.write(index, json.dumps({"format": documents.FORMAT, "files": remembered}).encode())
    return entries


def _add(home: Home, path: str) -> tuple[int, str]:
    try:
        return home.content.add(files.read(path))
    except OSError as error:
        if error.filename != path:
            raise
        raise SpikeError(
            "unreadable_file",
            f"{path} cannot be read: {error.strerror}.",
            "Make it readable, or list it under exclude_paths.",
        ) from error
