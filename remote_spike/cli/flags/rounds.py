"""The flags that say when the host starts an agent, and how long it keeps it at its work."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated

from typer import Option

from remote_spike.formats import config
from remote_spike.formats.spike_values import parse_duration
from remote_spike.model.errors import SpikeError
from remote_spike.model.run import Plan
from remote_spike.model.steps import MOST_ROUNDS

_ROUNDS = "Give the agent up to N rounds, telling it what is still wrong. Default: 3, or 1 for --agent-cmd."
_JOBS = "Start once fewer than N runs are at work on the host. Default: its queue's number, or 1."
_RETRIES = "After a kill, try again up to N times, on a clean workspace and a new clock."
_MOST_RETRIES = 20
_IDLE = "End an agent that shows no sign of life for this long, or `off`. Default: 15m, off for --agent-cmd."


@dataclass(frozen=True)
class RoundFlags:
    rounds: Annotated[
        int | None, Option(min=1, max=MOST_ROUNDS, metavar="N", help=_ROUNDS, rich_help_panel="Agent")
    ] = None
    idle: Annotated[str | None, Option(metavar="TIME", help=_IDLE, rich_help_panel="Agent")] = None
    jobs: Annotated[int | None, Option("--jobs", "-j", min=1, metavar="N", help=_JOBS)] = None
    retries: Annotated[int, Option(min=0, max=_MOST_RETRIES, metavar="N", help=_RETRIES)] = 0

    def over(self, plan: Plan, *, queued: bool = False) -> Plan:
        """What these flags say, over what `plan` remembers or else the configuration."""
        queued = plan.slurm is None and (queued or bool(self.jobs))
        plan = replace(plan, queued=queued, jobs=self.jobs, retries=self.retries)
        idle = plan.idle if self.idle is None else _seconds(self.idle)
        return replace(plan, rounds=self.rounds or plan.rounds or config.load().rounds, idle=idle)


def _seconds(text: str) -> float:
    if text.strip().lower() in ("off", "none", "0", "0s"):
        return 0
    try:
        return parse_duration(text)
    except SpikeError as error:
        raise SpikeError("usage", f"--idle: {error.detail}", "Write it like 15m or 90s, or off.") from error
