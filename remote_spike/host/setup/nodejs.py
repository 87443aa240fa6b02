"""Fetch Node.js for a host that has none, into the folder that this is started in.

This runs as a step of its own: see `job.programs`.
"""

from __future__ import annotations

import http.client
import os
import platform
import sys
import tarfile
import tempfile
import urllib.request
from typing import Any

from remote_spike.portable import files

_MIRROR = "https://nodejs.org/dist"
_PROCESSORS = {"x86_64": "x64", "aarch64": "arm64"}
_SILENCE_SECONDS = 60


def main(plan: dict[str, Any]) -> int:
    folder = f"{os.environ.get('NODEJS_ORG_MIRROR', _MIRROR).rstrip('/')}/latest-v{plan['major']}.x"
    try:
        name, digest = _build(folder)
        with tempfile.TemporaryDirectory(dir=".") as scratch:
            _download(f"{folder}/{name}", digest, f"{scratch}/{name}")
            with tarfile.open(f"{scratch}/{name}") as archive:
                archive.extraction_filter = getattr(tarfile, "data_filter", None)
                archive.extractall(scratch)
            files.remove("node")
            os.rename(f"{scratch}/{name[: -len('.tar.gz')]}", "node")
    except (OSError, ValueError, tarfile.TarError, http.client.HTTPException) as error:
        print(f"Node.js could not be fetched from {folder}: {error}")
        return 1
    return 0


def _build(folder: str) -> tuple[str, str]:
    """The name and the hash of the archive for this machine."""
    system = f"{sys.platform}-{_PROCESSORS.get(platform.machine(), platform.machine())}"
    with urllib.request.urlopen(f"{folder}/SHASUMS256.txt", timeout=_SILENCE_SECONDS) as reply:
        for line in reply.read().decode().splitlines():
            digest, _, name = line.partition("  ")
            if name.endswith(f"-{system}.tar.gz") and "/" not in name:
                return name, digest
    raise ValueError(f"it has no build for {system}")


def _download(url: str, digest: str, path: str) -> None:
    with urllib.request.urlopen(url, timeout=_SILENCE_SECONDS) as reply:
        files.write(path, iter(lambda: reply.read(2**20), b""))
    if files.measure(files.read(path))[1] != digest:
        raise ValueError("the download does not match its published hash")
