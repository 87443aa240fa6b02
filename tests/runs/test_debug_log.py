"""The debug log says what home did, holds no secret, and goes nowhere."""

import re
import subprocess
import sys
import zipfile

import pytest

from tests.support.cli import HONEST, make_spike

FORWARDED, SENT, ISSUED = "forwarded'value\\1", "sent-value-4711", "ghp_" + "a1B2" * 9
# The real command, with a bug planted in one function.
WITH_A_BUG = f"""
import importlib, sys
from remote_spike.cli.main import main
from remote_spike.model.debug import swallow

def bug(*args, **keys):
    with swallow(OSError):
        raise OSError("the disk hiccuped")
    raise KeyError({FORWARDED!r} + " {SENT} {ISSUED} https://me:hunter2x@box.example")

module, name = sys.argv.pop(1).split(":")
setattr(importlib.import_module("remote_spike." + module), name, bug)
main()
"""


def log_of_a_bug(cli, place, *arguments):
    command = [sys.executable, "-c", WITH_A_BUG, place, *map(str, arguments)]
    done = subprocess.run(command, env={**cli.env, "WORD": FORWARDED}, capture_output=True, text=True)
    path = cli.state / re.search(r"This is a bug; (\S+) shows where", done.stderr)[1]
    assert path.stat().st_mode & 0o077 == 0
    text = path.read_text()
    assert "passed over OSError: the disk hiccuped" in text and "in bug\n" in text and "KeyError" in text
    assert not any(secret in text for secret in ("forwarded", ISSUED, "hunter2x"))
    return done.returncode, path, text


@pytest.mark.slow
def test_a_bug_in_a_run_names_the_log_of_that_run_which_is_never_shared(cli, tmp_path):
    spike = make_spike(tmp_path / "spike", {".env": f"NAME={SENT}\n"})
    flags = ["--agent-cmd", HONEST, "--env", "WORD", "--send-secret", ".env"]
    code, path, text = log_of_a_bug(cli, "trial.trial:judge", "run", "local", spike, *flags)
    assert (code, path.parent.parent) == (4, cli.state / "runs")
    assert "wrote the file clock" in text and SENT not in text

    run = path.parent.name
    assert cli("attach", run).code == 0
    assert "verdict: ship" in path.read_text()
    assert cli("bundle", run, "-o", tmp_path / "bundle").code == 0
    with zipfile.ZipFile(tmp_path / "bundle") as bundle:
        assert not any("debug" in name for name in bundle.namelist())
    for shown in (cli("logs", run), cli("report", run, "--format", "html")):
        assert shown.code == 0 and "hiccuped" not in shown.out


def test_a_bug_outside_any_run_is_logged_in_the_state_directory(cli, tmp_path):
    code, path, _ = log_of_a_bug(cli, "formats.spike_file:parse", "check", make_spike(tmp_path / "spike"))
    assert (code, path) == (2, cli.state / "debug.log")


INTERRUPTED = """
import os, signal, threading
from remote_spike.model.debug import log
from remote_spike.trial import debug_log

debug_log.start([])
signal.signal(signal.SIGALRM, signal.default_int_handler)
for number in range(3000):
    try:
        signal.setitimer(signal.ITIMER_REAL, (1 + number % 50) / 100_000)
        while True:
            log.info("busy")
    except KeyboardInterrupt:
        pass
other = threading.Thread(target=log.info, args=["from another thread"], daemon=True)
other.start()
other.join(20)
os._exit(other.is_alive())
"""


def test_an_interrupt_at_any_moment_leaves_other_threads_able_to_log():
    assert subprocess.run([sys.executable, "-c", INTERRUPTED]).returncode == 0
