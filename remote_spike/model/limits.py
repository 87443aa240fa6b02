"""Limits, each adjustable under `[limits]` in `config.toml`."""

from __future__ import annotations

import os
from dataclasses import dataclass

KB, MB, GB = 2**10, 2**20, 2**30
_MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


@dataclass(frozen=True)
class Limits:
    spike_file_bytes: int = 256 * KB
    send_files: int = 200_000
    send_bytes: int = 5 * GB
    fetch_files: int = 5_000
    fetch_bytes: int = 100 * MB
    log_bytes: int = 64 * MB
    host_cache_bytes: int = 2 * GB
    replay_disk_bytes: int = 10 * GB
    replay_memory_bytes: int = _MEMORY * 3 // 4
    replay_processes: int = 4096
