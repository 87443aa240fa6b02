"""Size limits, each adjustable under `[limits]` in `config.toml`."""

from __future__ import annotations

from dataclasses import dataclass

KB, MB, GB = 2**10, 2**20, 2**30


@dataclass(frozen=True)
class Limits:
    spike_file_bytes: int = 256 * KB
    send_files: int = 200_000
    send_bytes: int = 5 * GB
    fetch_files: int = 5_000
    fetch_bytes: int = 100 * MB
    log_bytes: int = 64 * MB
    host_cache_bytes: int = 2 * GB
