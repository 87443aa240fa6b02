"""`spike-fresh`, which `host.setup.interpreter` puts in a fresh environment's job."""

from __future__ import annotations

import json
import signal
import sys

from remote_spike.fresh import installing
from remote_spike.fresh.worker import Worker
from remote_spike.host.serve import server
from remote_spike.host.wire import Wire
from remote_spike.model.errors import SpikeError

_ENDINGS = (signal.SIGTERM, signal.SIGHUP, signal.SIGALRM)


def main() -> None:
    """With no arguments it only loads, which compiles it."""
    match sys.argv[1:]:
        case ["serve", opening, unread]:
            for number in _ENDINGS:
                signal.signal(number, _hang_up)
            server.attend(wire := Wire(bytes.fromhex(unread)), lambda: Worker(wire, json.loads(opening)))
        case ["set-up", script]:
            try:
                sys.exit(installing.main(script))
            except SpikeError as error:
                sys.exit(str(error))


def _hang_up(*_: object) -> None:
    """As if home had, so that held-out tests are removed first."""
    for number in _ENDINGS:
        signal.signal(number, signal.SIG_IGN)
    raise EOFError
