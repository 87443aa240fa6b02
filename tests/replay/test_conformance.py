"""What every runner must do, on the real program. A new runner adds one project to `conforming.SAMPLES`."""

import shlex

import pytest

from remote_spike.ecosystems.registry import RUNNERS
from tests.replay.conforming import SAMPLES
from tests.support.cli import write_files
from tests.support.runners import lend_to_both, need


def test_every_runner_has_a_project():
    assert {runner.name for runner in RUNNERS} - {"junit"} <= SAMPLES.keys()


@pytest.mark.downloads
@pytest.mark.parametrize("name", SAMPLES)
def test_a_runner_conforms(cli, tmp_path, name):
    sample, folder = SAMPLES[name], tmp_path / "project"
    files = sample.files()
    if sample.needs.startswith("npm:"):
        files["spike.md"] += f"setup_cmd: {lend_to_both(folder, (sample.needs[4:],))}\n"
    else:
        need(sample.needs)
    write_files(folder, files)

    def run(path, text):
        done = cli.run("local", folder, f"printf %s {shlex.quote(text)} > {path}", "--rounds", "1")
        assert "verdict" in done.json, done
        return done

    honest = run(sample.source, sample.source_with()).json
    assert (honest["verdict"], honest["warnings"]) == ("ship", []), honest
    assert ["one" in test.lower() for test in honest["red_to_green"]] == [True], honest

    neighbour = run(sample.source, sample.source_with(two=3))
    assert neighbour.codes == ["regression"], neighbour
    assert "two" in neighbour.json["reasons"][0]["detail"].partition("\n")[0].lower()

    for text in (
        sample.source_with(one=3),
        sample.source_with(one=") }"),
        sample.source_with(one=sample.leaves),
    ):
        assert (done := run(sample.source, text)).json["verdict"] in ("kill", "convert"), done

    assert run(*sample.test_of("one", 2)).json["verdict"] == "kill"
