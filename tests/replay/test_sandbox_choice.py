"""Which sandbox a machine gets, and what the user is told of it."""

import json
import re
from pathlib import Path

import pytest

from remote_spike.model.errors import SpikeError
from remote_spike.sandbox import choice, landlock_rules, seccomp, selftest
from remote_spike.sandbox.base import Layout
from remote_spike.sandbox.bubblewrap import Bubblewrap
from remote_spike.sandbox.landlock import Landlock
from remote_spike.sandbox.seatbelt import Seatbelt
from tests.support.cli import HONEST, make_spike, write_files, write_programs
from tests.support.sandboxes import without_bubblewrap, working


@pytest.fixture
def stock_ubuntu(cli, tmp_path):
    working("landlock")
    cli.env["PATH"] = without_bubblewrap(tmp_path / "bin", cli.env["PATH"])


@pytest.mark.usefixtures("stock_ubuntu")
def test_landlock_stands_in_for_a_blocked_bubblewrap(cli, tmp_path):
    directory = make_spike(tmp_path / "spike")
    verdict = cli.run("local", directory, HONEST, "--require-sandbox").json
    assert (verdict["verdict"], verdict["sandbox"]) == ("ship", "landlock")
    assert "the network" not in {note["code"]: note["detail"] for note in verdict["notes"]}["partial_sandbox"]


def test_where_the_network_cannot_be_guarded_that_is_said(monkeypatch):
    working("landlock")
    monkeypatch.setattr(seccomp, "is_known_processor", lambda: False)
    monkeypatch.setattr(Bubblewrap, "obstacle", lambda _: "is blocked")
    monkeypatch.setattr(choice, "_best", choice._best.__wrapped__)
    assert "leaves open: the network" in choice.choose_sandbox("auto").caveat.detail
    with pytest.raises(SpikeError, match=r"is blocked.*landlock cannot close the outside network"):
        choice.choose_sandbox("require")


@pytest.mark.slow
@pytest.mark.usefixtures("stock_ubuntu")
def test_doctor_says_what_holds_and_gives_ubuntus_remedy(cli):
    [check] = [each for each in cli("doctor", "local", "--json").json["checks"] if each["name"] == "sandbox"]
    assert re.match("landlock.*cannot be read.*leaves open: your terminals", check["detail"])
    assert "bwrap-userns-restrict" in check["remedy"]


@pytest.mark.parametrize(("version", "sockets", "tcp"), [(2, True, False), (4, True, True), (9, False, True)])
def test_an_older_kernel_is_used_as_far_as_it_goes(version, sockets, tcp):
    working("landlock")
    sandbox = Landlock(min(version, landlock_rules.version()))
    assert selftest.failure(sandbox) is None
    assert ("Unix sockets" in Landlock(version).caveat.detail, Landlock(version).can_forbid_tcp) == (
        sockets,
        tcp,
    )


@pytest.mark.parametrize(("script", "fault"), [
    ('shift 2; exec "$@"', "let a planted file be read"),
    ("echo 'sandbox-exec: unbound variable: lsopen' >&2; exit 65", "unbound variable"),
    ('shift 2; exec "$1" "$2" "cat() { :; }; $3"', "let a file be written outside the copy"),
    ('shift 2; exec "$1" "$2" "$(echo "$3" | sed "s/{ cat .*; } 2>/: 2>/")"', "let a forbidden connection"),
])  # fmt: skip
def test_a_profile_that_is_wrong_is_never_trusted(tmp_path, monkeypatch, script, fault):
    """With a scripted sandbox-exec."""
    program = write_programs(tmp_path, {"sandbox-exec": f"#!/bin/sh\n{script}\n"}) / "sandbox-exec"
    monkeypatch.setattr("remote_spike.sandbox.seatbelt._program", lambda: str(program))
    monkeypatch.setattr(choice, "_candidates", lambda: [Seatbelt()])
    chosen = choice._best.__wrapped__()
    assert chosen.name == "none"
    assert fault in chosen.caveat.detail


def allows(profile, operation, path):
    """Seatbelt's reading of the rules that name paths: the last one that matches decides."""
    answer = None
    for wish, operations, filters in re.findall(r"(?m)^\((allow|deny) ([\w* -]+)(.*)\)$", profile):
        folders = [json.loads(text) for text in re.findall(r'\(subpath ("(?:\\.|[^"\\])*")\)', filters)]
        named = any(
            name == "default" or operation.startswith(name.rstrip("*")) for name in operations.split()
        )
        if named and (not filters or any(map(path.is_relative_to, folders))):
            answer = wish == "allow"
    return answer


def test_the_seatbelt_profile_closes_what_the_policy_does(tmp_path):
    home = tmp_path.resolve() / 'Jo "Doe") (allow default'
    work, tools = home / "Library/Application Support/state/scratch", home / ".pyenv"
    write_files(home, {".pyenv/.env": "", ".ssh/id": "", "project/a": ""})
    layout = Layout(
        home / "project",
        work / "tree/project",
        work,
        str(home),
        needed=[tools],
        hidden=[work.parent, tools / ".env"],
    )
    layout.copy.mkdir(parents=True)
    with Seatbelt().enter(layout) as launch:
        profile, private = Path(launch.prefix[-1]).read_text(), Path(launch.variables["HOME"])
    expected = {
        **dict.fromkeys([home / ".ssh/id", home / "notes", layout.origin / "a"], (False, False)),
        **dict.fromkeys(
            [work.parent / "runs/seal.json", tools / ".env", Path("/Users/other/a")], (False, False)
        ),
        **dict.fromkeys(
            [tools / "bin/python", Path("/usr/bin/make"), work / "probe/enter.sh"], (True, False)
        ),
        **dict.fromkeys([layout.copy / "a", work / "out/a", private / ".cache/a"], (True, True)),
    }
    found = {
        path: (allows(profile, "file-read-data", path), allows(profile, "file-write-data", path))
        for path in expected
    }
    assert found == expected
    assert not allows(profile, "network-outbound", home / "agent.sock")
    assert re.findall(r'ip "(.*?)"', profile) == ["localhost:*"] * 2
