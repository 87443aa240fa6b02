"""`doctor` in a project. Each machine's `cargo` is a script that prints a version."""

import os

import pytest

from tests.support.cli import make_spike, on, write_files
from tests.support.ssh import SshServer

CRATE = {"Cargo.toml": "", "spike.md": "claim: It adds up.\nfalsify_cmd: cargo test\n"}


def put_cargo(folder, says):
    write_files(folder, {"cargo": f"#!/bin/sh\n{says}\n"}).joinpath("cargo").chmod(0o755)
    return folder


@pytest.mark.slow
def test_doctor_checks_the_toolchain_on_both_machines(cli, tmp_path):
    project = write_files(tmp_path / "crate", CRATE)
    cli.env["PATH"] = f"{put_cargo(tmp_path / 'bin', 'echo cargo 1.80.1')}{os.pathsep}{cli.env['PATH']}"
    with SshServer(tmp_path / "host") as host:
        (host.home / ".profile").write_text('PATH="$HOME/bin:$PATH"\n')

        def check(says):
            put_cargo(host.home / "bin", says)
            result = cli("doctor", *on(host), "--json", cwd=project)
            (found,) = (each for each in result.json["checks"] if each["name"] == "toolchain")
            assert result.json["ready"] == (found["state"] != "problem")
            return found["state"], found["remedy"]

        remedy = "Add rust=1.80 to host_tools in the spike file."
        assert check("exit 127") == ("problem", remedy)
        assert check("echo cargo 1.63.0") == ("warning", remedy)
        assert check("echo cargo 1.80.0") == ("ok", "")
        put_cargo(tmp_path / "bin", "exit 127")
        assert check("exit 127") == ("problem", "Install it here, or pass --replay-on.")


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
