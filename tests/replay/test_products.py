"""A tree is built once where a copy of the build will do, and before every command where it will not."""

import pytest

from remote_spike.model.limits import Limits
from remote_spike.model.run import Rules
from remote_spike.model.seal import Seal
from remote_spike.model.spike import Spike
from remote_spike.portable.changes import Entry
from remote_spike.replay import place, sandboxed
from remote_spike.store.home import Home
from tests.support.sandboxes import NAMES, working


class Builds:
    """Runs commands on trees whose file `source` has a given text. The log counts the builds."""

    def __init__(self, folder):
        (folder / "origin/node_modules").mkdir(parents=True)
        self.home, self.log = Home(folder / "state", Limits()), folder / "home-test.log"
        seal = Seal(Spike("claim", "false", "id"), "HYPOTHESIS.md", ())
        self.place = sandboxed.SandboxedPlace(
            self.home, seal, folder / "origin", Rules(), None, folder / "scratch", folder
        )

    def run(self, build, command, source="one", **how):
        texts = {"source": source, "stale": "old", "witness": "fixed"}
        tree = [Entry(path, "file", *self.home.content.add([text.encode()])) for path, text in texts.items()]
        spike = Spike("claim", command, "id", build_cmd=f"echo building; {build}")
        return self.place.run(place.TestRun("test", command, tree, 60, spike=spike, **how))

    @property
    def count(self):
        return self.log.read_text().count("building")


@pytest.fixture(params=NAMES)
def builds(request, tmp_path, monkeypatch):
    monkeypatch.setattr(sandboxed, "choose_sandbox", lambda _: working(request.param))
    return Builds(tmp_path)


def test_each_tree_is_built_once_and_each_command_gets_a_fresh_copy(builds):
    build = "mkdir -p out/empty; cp source out/made; chmod +x out/made; ln -s made out/link; rm stale"
    command = "test -x out/made -a -d out/empty -a ! -e stale -a ! source -nt out/made && cat out/link"
    results = [builds.run(build, f"{command}; echo spoilt >out/made", text) for text in ("one", "two") * 2]
    assert [each.output.split() for each in results] == [["building", "one"], ["building", "two"]] * 2
    assert builds.count == 2


@pytest.mark.parametrize(
    ("build", "command"),
    [
        ('cp source "${TMPDIR:-/tmp}/made"', 'cat "${TMPDIR:-/tmp}/made"'),
        ('mkdir "$HOME/made"', 'cd "$HOME/made" && echo one'),
        ("cp source node_modules/made", "cat node_modules/made"),
        ("sleep 60 >/dev/null 2>&1 & echo $! >pid", 'kill -0 "$(cat pid)" && echo one'),
        (
            "(while :; do :; done) >/dev/null 2>&1 & kill -STOP $!; echo $! >pid",
            "kill -0 $(cat pid) && echo one",
        ),
        ("ln -s /dev/null made", "cat made source"),
    ],
)
def test_a_build_that_leaves_more_than_files_of_the_tree_runs_before_each_command(builds, build, command):
    assert [builds.run(build, command).output.split() for _ in range(2)] == [["building", "one"]] * 2
    assert builds.count == 3


def test_what_lies_in_the_cache_is_built_again_after_another_tree(builds):
    build, command = 'cp source "$SPIKE_CACHE/made"', 'cat "$SPIKE_CACHE/made"'
    texts = ["one", "one", "two", "one"]
    assert [builds.run(build, command, text).output.split()[-1] for text in texts] == texts
    assert builds.count == 3


def test_a_copy_of_a_build_that_wrote_to_a_witness_counts_as_writing_to_it(builds):
    builds.run("echo more >>witness", "true")
    assert builds.run("echo more >>witness", "true", watched=["witness"]).written == ("witness",)
    assert builds.count == 1


def test_a_build_that_fails_is_the_result(builds):
    result = builds.run("exit 10", "echo tested")
    assert (result.exit_code, result.stopped_in, result.output.strip()) == (10, "build_cmd", "building")
