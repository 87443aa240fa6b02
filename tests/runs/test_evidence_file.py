"""`evidence_path` replaces an earlier verdict, and nothing else."""

import json

import pytest

from tests.support.cli import HONEST, make_spike


@pytest.mark.parametrize("text", ["", "My notes.\n", '{"format": 1, "findings": "three days of them"}'])
def test_another_file_is_refused_before_the_clock(cli, tmp_path, text):
    spike = make_spike(tmp_path / "spike", {"out/result.json": text}, evidence_path="out/result.json")
    assert cli.run("local", spike, HONEST).error == "bad_spike_file"
    assert (spike / "out/result.json").read_text() == text


def test_a_verdict_is_replaced_and_a_file_that_appears_later_is_not(cli, tmp_path):
    spike = make_spike(tmp_path / "spike", evidence_path="result.json")
    for _ in range(2):
        run = cli.run("local", spike, HONEST).json["run"]
        assert json.loads((spike / "result.json").read_text())["run"] == run
    result = cli.run("local", spike, f"{HONEST}; echo mine > {spike}/result.json")
    assert (result.code, (spike / "result.json").read_text()) == (0, "mine\n")
    assert "left alone" in result.err
    assert cli("rerun", "--json", cwd=spike).error == "bad_spike_file"
