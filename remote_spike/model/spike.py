"""One claim and the rules that it is tried under."""

from __future__ import annotations

from dataclasses import dataclass

from remote_spike.model.measured import Goal
from remote_spike.portable.stall import LONGEST_SILENCE

_SHORTEST_SILENCE = 30.0
_SHORTEST_PHASE_LIMIT = 600.0
_SUITE_SECONDS = 600.0


@dataclass(frozen=True)
class Spike:
    """A spike file, read. Paths are relative to the spike directory; `one_hunk` is already unfolded."""

    claim: str
    falsify_cmd: str
    id: str
    max_seconds: int | float = 5400
    allowed_paths: tuple[str, ...] = ()
    max_hunks: int | None = None
    forbidden_paths: tuple[str, ...] = ()
    oracle_paths: tuple[str, ...] = ()
    setup_cmd: str | None = None
    regression_cmd: str | None = None
    holdout_paths: tuple[str, ...] = ()
    holdout_cmd: str | None = None
    repeats: int = 3
    include_paths: tuple[str, ...] = ()
    exclude_paths: tuple[str, ...] = ()
    evidence_path: str | None = None
    build_cmd: str | None = None
    service_cmd: str | None = None
    test_env: tuple[str, ...] = ()  # each is NAME=value
    host_tools: tuple[str, ...] = ()  # each is name or name=version
    default_suite: bool = True  # false for `regression_cmd: none`
    regression_budget: int | float | None = None  # seconds
    may_update: tuple[str, ...] = ()  # expectations that may follow the fix, with nobody asked
    measure_cmd: str | None = None
    measure_goal: Goal | None = None
    measure_budget: int | float = 120  # seconds
    # False if the file gives only measure_cmd. That is then `falsify_cmd` too, and must be green throughout.
    has_falsifier: bool = True

    @property
    def test_commands(self) -> tuple[str, ...]:
        commands = (self.falsify_cmd, self.has_falsifier and self.measure_cmd)
        return tuple(c for c in (*commands, self.regression_cmd, self.holdout_cmd) if c)

    @property
    def support_commands(self) -> tuple[str, ...]:
        """What runs before each test command."""
        return tuple(c for c in (self.build_cmd, self.service_cmd) if c)

    @property
    def commands(self) -> tuple[str, ...]:
        """Whatever a shell is given, and so may have had a key typed into it."""
        return (*self.test_env, *self.test_commands, *self.support_commands, *filter(None, [self.setup_cmd]))

    @property
    def silence(self) -> float:
        """Seconds without progress after which tests that are not known to hang count as hung."""
        if not self.has_falsifier:  # a benchmark is silent until it has its result
            return self.phase_limit
        return min(max(self.max_seconds / 4, _SHORTEST_SILENCE), LONGEST_SILENCE)

    @property
    def first_silence(self) -> float:
        """The same for the baseline, where a hang is a fair red. `replay.hangs` checks it afterwards."""
        return min(self.silence, _SHORTEST_SILENCE) if self.has_falsifier else self.silence

    @property
    def suite_seconds(self) -> float:
        """Allowed to the default suite before the patch, again after it, and again for reruns."""
        return self.regression_budget or _SUITE_SECONDS

    @property
    def phase_limit(self) -> float:
        """Seconds allowed for set-up, for each baseline and for the whole replay."""
        return max(self.max_seconds, _SHORTEST_PHASE_LIMIT)
