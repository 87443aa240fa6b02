"""Fail if a port that the services need is in use. Every script runs this before it starts them."""

from __future__ import annotations

import os
from typing import Any

from remote_spike.portable import files, ports


def main(plan: dict[str, Any]) -> int:
    for port in filter(ports.in_use, plan["ports"]):
        print(f"port_in_use: service_cmd needs port {port}, and another server on this host has it.")
        if out := os.environ.get("SPIKE_OUT"):
            files.write(f"{out}/{ports.REFUSED}", [str(port).encode()])
        return 1
    return 0
