"""The host's memory while fifty spikes wait in its queue: `python -m benchmarks.queue_memory [COUNT]`."""

import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.fleet.scripted import named, queue_up
from tests.support.cli import Cli
from tests.support.hosts import processes_in, restart
from tests.support.ssh import SshServer


def measure(server: SshServer) -> tuple[int, float, float]:
    """Its processes, and their megabytes: with shared pages counted once (PSS), and in each (RSS)."""
    time.sleep(3)  # the connections end
    used = [psutil.Process(pid).memory_full_info() for pid in processes_in(server)]
    return len(used), sum(each.pss for each in used) / 1e6, sum(each.rss for each in used) / 1e6


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as name, SshServer(Path(name, "host")) as server:
        Path(name).chmod(0o755)
        cli, spikes = Cli(Path(name, "state")), named(Path(name), [f"s{n}" for n in range(count + 1)])
        try:
            queue_up(cli, server, spikes[:1], "sleep 3600")
            alone = measure(server)
            queue_up(cli, server, spikes[1:], "true")
            processes, pss, rss = (both - one for both, one in zip(measure(server), alone, strict=True))
        finally:
            restart(server)
    print(f"{count} waiting spikes: {processes} processes, {pss:.0f} MB (PSS), {rss:.0f} MB (RSS)")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
