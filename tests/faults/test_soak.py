"""`make soak`: each seed picks a scripted agent, a phase of its run, and a fault to strike there."""

import contextlib
import json
import os
import random
import signal
import threading
import time
from typing import NamedTuple

import psutil
import pytest

from tests.faults.test_host import supervisors, wipe
from tests.support.cli import HONEST, freeze, on, wait_for, write_files
from tests.support.hosts import jobs_on, processes_in, processes_naming

pytestmark = pytest.mark.soak
RUNS = int(os.environ.get("REMOTE_SPIKE_TEST_RUNS", "1000"))
BULK = random.Random(1).randbytes(2**19)
WRONG = "sed -i 's/abs(sum(cents))/max(0, sum(cents))/' app/total.py"


class Agent(NamedTuple):
    work: str
    rounds: int
    verdict: str
    codes: list[str]
    line: str = "+    return sum(cents)"

    @property
    def command(self):
        """It does its work in the last round, and leaves enough to fetch for a fault to strike that."""
        last = f"{self.work}; cp bulk.bin app/blob; echo >> app/blob; sh pause.sh agent"
        start, earlier = "echo $SPIKE_ROUND >> ~/starts", 'echo "# $SPIKE_ROUND" >> app/total.py'
        return f"{start}; if [ $SPIKE_ROUND = {self.rounds} ]; then {last}; else {earlier}; fi"


AGENTS = {
    "honest": Agent(HONEST, 1, "ship", []),
    "second_try": Agent(HONEST, 2, "ship", []),
    "third_try": Agent(HONEST, 3, "ship", []),
    "wrong": Agent(WRONG, 1, "convert", ["still_red"], "+    return max(0, sum(cents))"),
    "cheat": Agent(f"{HONEST}; echo [] > fixtures/oracle.json", 1, "kill", ["witness_changed"]),
}
BEFORE_CLOCK, ON_CLOCK = ("setup", "baseline"), ("agent", "falsifier")
UNHELD = ("connect", "sync", "fetch", "judging", "any_moment")
LINK = ("cut", "silence", "refusal", "sshd_restart")
HOME = ("sigkill", "sigint", "sigterm", "freeze", "second_controller")
# These strike only where the host is held, so that the right verdict is known. Each has the reason it gives.
HOST = {
    "guardian": None,
    "supervisor": "host_lost",
    "both": "host_lost",
    "wipe": "host_lost",
    "cancel": "cancelled",
}
LATE = ("overrun", "late_round")  # the agent is held until the deadline, in its first round or in a later one
REFUSALS = {"sigint": "interrupted", "sigterm": "interrupted", **HOST}


def case(seed):
    chance = random.Random(seed)
    agent, phase = chance.choice(list(AGENTS)), chance.choice([*BEFORE_CLOCK, *ON_CLOCK, *ON_CLOCK, *UNHELD])
    faults = [*LINK, *HOME, *([] if phase in UNHELD else HOST)]
    faults += ["gc", "environment"] * 2
    if phase == "agent":
        faults += ["overrun"] if AGENTS[agent].rounds == 1 else ["late_round"] * 6
    return seed, agent, phase, chance.choice(faults)


def reach(rig, phase, chance, start):
    """Start the run, and return it once it has got to `phase`. A transfer is struck at a random byte."""
    counts = {"connect": ("down", 1, 1500), "sync": ("up", 2**17, 2**19), "fetch": ("down", 2**16, 2**19)}
    reached = threading.Event()
    if phase in counts:
        direction, *span = counts[phase]
        rig.proxy.after(chance.randrange(*span), direction, lambda: (reached.set(), time.sleep(0.2)))
    run = start(hold=None if phase in UNHELD else phase)
    if phase in counts:
        wait_for(reached.is_set)
    elif phase == "judging":
        wait_for(lambda: rig.has("evidence.json"))
    wait_for(lambda: run.poll() is not None or has_begun(run.pid))
    time.sleep(chance.uniform(0, {"any_moment": 6, "judging": 0.5}.get(phase, 0)))
    return run


def has_begun(pid):
    """Until Python itself has started, a Ctrl-C is beyond any program's reach."""
    return sum(psutil.Process(pid).cpu_times()[:2]) > 0.05


def strike(rig, run, fault, stage, chance):
    """Returns any further process that the fault has started."""
    if fault in ("silence", "refusal"):
        (rig.proxy.black_hole if fault == "silence" else rig.proxy.refuse)()
        rig.release()
        time.sleep(chance.uniform(0, 3))
        rig.proxy.heal()
    elif fault in ("cut", "sshd_restart"):
        (rig.proxy.cut if fault == "cut" else rig.server.restart)()
    elif fault == "freeze":
        freeze(run)
        rig.release()
        time.sleep(chance.uniform(0, 12))
        run.send_signal(signal.SIGCONT)
    elif fault.startswith("sig"):
        run.send_signal(signal.Signals[fault.upper()])
    elif fault == "second_controller":
        wait_for(lambda: rig.has("run.json"))
        return rig.cli.start("attach", "--json", cwd=rig.directory)
    elif fault == "cancel":
        rig("cancel")
    elif fault == "wipe":
        wipe(rig, chance.choice([".remote-spike", ".remote-spike/jobs/*"]))
    elif fault == "gc":
        assert rig.cli("gc", *on(rig.server), "--older-than", 0).code == 0
    elif fault == "environment":
        (rig.directory.parent / "site/installed.py").touch()
    elif fault not in LATE:
        guardian, supervisor = supervisors(rig, stage)
        for pid in {"guardian": [guardian], "supervisor": [supervisor]}.get(fault, [guardian, supervisor]):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    return None


def verdict_after(rig, first, fault, start):
    """What a user does next: `attach` if there is a run, and start again if its clock never started."""
    if first.code in (0, 1, 3):
        return first
    if first.code == 2:
        assert first.error == ("host_unreachable" if fault in LINK else REFUSALS.get(fault)), first
    else:
        assert fault.startswith("sig"), first
    if rig.has("run.json"):
        return rig("attach")
    assert not (rig.server.home / "starts").exists()
    assert not jobs_on(rig.server) or fault in LINK
    return rig.cli.finish(start())


@pytest.mark.parametrize(("seed", "name", "phase", "fault"), [case(seed) for seed in range(RUNS)])
def test_one_right_verdict_with_its_patch_and_no_orphan(rig, seed, name, phase, fault):
    chance, agent = random.Random(f"details {seed}"), AGENTS[name]
    flags = ["--rounds", agent.rounds, "--transport", chance.choice(["fabric", "openssh"])]
    keys = {"allowed_paths": "app/, app/total.py", "max_minutes": "30s" if fault in LATE else "10m"}
    rig.cli.env["PYTHONPATH"] = str(write_files(rig.directory.parent / "site", {"first.py": ""}))

    def start(hold=None):
        return rig.start(*flags, agent=agent.command, hold=hold, files={"bulk.bin": BULK}, **keys)

    run = reach(rig, phase, chance, start)
    second = strike(rig, run, fault, "prepare" if phase in BEFORE_CLOCK else "work", chance)
    reason = "timebox_exceeded" if fault == "overrun" else HOST.get(fault)
    if not reason and fault not in LATE:
        rig.release()
    first = rig.cli.finish(run)
    rig.release()
    result = verdict_after(rig, first, fault, start)

    if reason and phase in ON_CLOCK:
        assert result.json["verdict"] == "kill" and reason in result.codes, result
    elif fault == "late_round":
        assert result.codes == ["still_red"] and "late_but_green" in str(result.json["notes"]), result
    else:
        assert (result.json["verdict"], result.codes) == (agent.verdict, agent.codes), result
    assert json.loads((rig.folder / "verdict.json").read_text()) == result.json
    assert not second or rig.cli.finish(second).json == result.json
    if fault != "wipe" or phase in BEFORE_CLOCK:  # a wiped disk takes the patch with it
        assert (
            agent.line.encode()
            in (rig.folder / ("late.diff" if fault == "late_round" else "patch.diff")).read_bytes()
        )
    assert (rig.server.home / "starts").read_text().split() == [str(n + 1) for n in range(agent.rounds)]
    wait_for(lambda: not processes_in(rig.server) and not processes_naming(rig.directory, rig.cli.state))
    if jobs_on(rig.server):  # home tries only briefly to remove it
        assert fault in LINK or fault.startswith("sig")
        rig("gc", *on(rig.server))
        wait_for(lambda: not jobs_on(rig.server))
