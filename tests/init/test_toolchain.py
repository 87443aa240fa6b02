"""`doctor` in a project. Each machine's `cargo` is a script that prints a version."""

import os

import pytest

from tests.support.cli import make_spike, on, write_files, write_programs
from tests.support.ssh import SshServer

CRATE = {"Cargo.toml": "", "spike.md": "claim: It adds up.\nfalsify_cmd: cargo test\n"}


def put(folder, program, says):
    write_programs(folder, {program: f"#!/bin/sh\n{says}\n"})
    return folder


def toolchain(cli, host, project):
    result = cli("doctor", *on(host), "--json", cwd=project)
    (found,) = (each for each in result.json["checks"] if each["name"] == "toolchain")
    assert result.json["ready"] == (found["state"] != "problem")
    return found["state"], found["remedy"]


@pytest.mark.slow
def test_doctor_checks_the_toolchain_on_both_machines(cli, tmp_path):
    project = write_files(tmp_path / "crate", CRATE)
    cli.env["PATH"] = f"{put(tmp_path / 'bin', 'cargo', 'echo cargo 1.80.1')}{os.pathsep}{cli.env['PATH']}"
    with SshServer(tmp_path / "host") as host:
        (host.home / ".profile").write_text('PATH="$HOME/bin:$PATH"\n')

        def check(says):
            put(host.home / "bin", "cargo", says)
            return toolchain(cli, host, project)

        remedy = "Add rust=1.80 to host_tools in the spike file."
        assert check("exit 127") == ("problem", remedy)
        assert check("echo cargo 1.63.0") == ("warning", remedy)
        assert check("echo cargo 1.80.0") == ("ok", "")
        put(tmp_path / "bin", "cargo", "exit 127")
        assert check("exit 127") == ("problem", "Install it here, or pass --replay-on.")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("there", "state"), [("exit 127", "problem"), ("echo 1.3.0", "warning"), ("echo 1.5.0", "ok")]
)
def test_doctor_checks_a_program_that_set_up_should_install(cli, tmp_path, there, state):
    files = {"package.json": "{}", "spike.md": "claim: It adds up.\nfalsify_cmd: bun test\n"}
    project = write_files(tmp_path / "app", files)
    cli.env["PATH"] = f"{put(tmp_path / 'bin', 'bun', 'echo 1.5.0')}{os.pathsep}{cli.env['PATH']}"
    remedy = "Use the host_tools and setup_cmd that `remote-spike init` writes: they install bun=1.5.0."
    with SshServer(tmp_path / "host") as host:
        (host.home / ".profile").write_text('PATH="$HOME/bin:$PATH"\n')
        put(host.home / "bin", "bun", there)
        assert toolchain(cli, host, project) == (state, "" if state == "ok" else remedy)


def test_doctor_is_not_ready_where_the_set_up_fails(cli, host, tmp_path):
    spike = make_spike(tmp_path / "spike", setup_cmd="test -e app/total.py && echo No such package; exit 1")
    result = cli("doctor", *on(host), "--json", cwd=spike)
    (found,) = (each for each in result.json["checks"] if each["name"] == "set-up")
    assert (result.code, result.json["ready"], found["state"]) == (2, False, "problem")
    assert "No such package" in found["detail"]


def test_a_set_up_that_lacks_its_toolchain_is_told_of_host_tools(cli, tmp_path):
    spike = make_spike(tmp_path / "spike", setup_cmd="PATH=/nowhere npm ci")
    refused = cli.run("local", spike, "true")
    assert refused.error == "setup_failed"
    assert refused.json["error"]["remedy"].endswith("\nhost_tools: nodejs")
