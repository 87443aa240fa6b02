"""Several scripted attempts, through the real command."""

import pytest

from tests.agents.scripted import prints, stand_in, told
from tests.attempts.scripted import PARTIAL, REWORDED, by_attempt, outcomes, warnings, writes
from tests.support.cli import HONEST, make_spike, on, write_files
from tests.support.hosts import jobs_on
from tests.support.ssh import SshServer

slow = pytest.mark.slow
CHEAT = "echo '[]' > fixtures/oracle.json"
OWN_TEST = """\
import unittest
from app.total import total

class Own(unittest.TestCase):
    def test_refunds(self):
        self.assertEqual(total([-1, -2, -3]), -6)
"""


def test_the_majority_is_chosen_and_the_run_is_one_like_any_other(cli, host, tmp_path):
    project = make_spike(tmp_path / "project")
    agent = by_attempt(writes(PARTIAL), f"{told('Other agents')}; {HONEST}", writes(REWORDED), CHEAT)

    result = cli.run(host, project, agent, "--attempts", 4)

    assert "4 times the cost" in result.err
    assert result.code == 0
    assert outcomes(result)[:3] == ["ship", "ship *", "ship"]
    assert outcomes(result)[3].startswith("kill witness_changed")
    assert warnings(result) == []
    (found,) = [
        each for each in result.json["disagreements"] if each["subject"] == "total([100, -350, 100, -350])"
    ]
    assert [each["result"] for each in found["results"]] == ["gives 500", "gives -500", "gives -500"]
    assert [each["run"] for each in cli("list", "--json", cwd=project).json] == [result.json["run"]]
    assert "+    return sum(cents)\n" in cli("diff", cwd=project).out
    assert "len(cents) < 3" in cli("diff", "--attempt", 1, cwd=project).out
    assert cli("diff", "--attempt", 5, "--json", cwd=project).error == "no_such_attempt"
    assert "gives `-500` in attempts 2 and 3, and gives `500` in 1" in cli("report", cwd=project).out
    page = cli("report", "--format", "html", cwd=project).out
    assert page.index("Where the attempts differ") < page.index("<h2>Patch")


@slow
def test_a_test_beats_the_majority_with_a_warning_that_strict_does_not_count(cli, tmp_path):
    project = make_spike(tmp_path / "project", allowed_paths=None)
    tested = f"{HONEST}; {writes(OWN_TEST, 'tests/test_own.py')}"
    agent = by_attempt(writes(PARTIAL), writes(PARTIAL), tested)

    result = cli.run("local", project, agent, "--attempts", 3, "--strict")

    assert (result.code, outcomes(result)) == (0, ["ship", "ship", "ship *"])
    assert warnings(result) == ["attempts_disagree"]
    first = result.json["disagreements"][0]
    assert (first["kind"], first["author"], first["settled"]) == ("test", 3, True)
    replayed = [path.parts[-3] for path in cli.state.glob("runs/*/attempts/*/logs/home-replay.log")]
    assert len(replayed) == 2

    cli("gc", "--older-than", 1, cwd=project)
    other = cli("rejudge", "--attempt", 1, "--json", cwd=project)
    assert (other.code, other.json["rejudge_of"]) == (0, result.json["run"])
    assert warnings(other) == ["attempts_disagree"]
    assert cli("apply", result.json["run"], cwd=project).code == 0
    assert (project / "app/total.py").read_text() == "def total(cents):\n    return sum(cents)\n"


@slow
def test_held_out_tests_are_spent_on_the_chosen_patch_alone(cli, tmp_path):
    keys = {"holdout_paths": "tests/test_own.py", "holdout_cmd": "python -m unittest tests.test_own"}
    project = make_spike(tmp_path / "project", {"tests/test_own.py": OWN_TEST}, **keys)

    result = cli.run("local", project, by_attempt(writes(PARTIAL), writes(PARTIAL), HONEST), "--attempts", 3)

    assert (result.code, outcomes(result)) == (3, ["kill holdout_failed *", "ship", "ship"])
    assert [path.parts[-3] for path in cli.state.rglob("home-holdout.log")] == [result.json["run"]]
    assert cli("rejudge", "--attempt", 3, "--json", cwd=project).error == "not_rejudgeable"


@slow
def test_agents_take_turns_and_if_none_ships_the_nearest_stands(cli, tmp_path):
    project = make_spike(tmp_path / "project")
    usage = {"type": "result", "usage": {"input_tokens": 10, "output_tokens": 2}, "total_cost_usd": 0.25}
    with SshServer(tmp_path / "host") as server:
        stand_in(server, "claude", f"{CHEAT}; {prints(usage)}")
        stand_in(server, "codex", writes("def total(cents):\n    return abs(sum(cents)) + 0\n"))
        flags = ["--agent", "claude", "--agent", "codex", "--attempts", 3, "--rounds", 1, "--json"]
        keys = {"ANTHROPIC_API_KEY": "key-for-a-stand-in", "OPENAI_API_KEY": "key-for-another-one"}
        result = cli("run", *on(server), project, *flags, *(f"--env={name}" for name in keys), env=keys)
        assert jobs_on(server) == []

    assert [each["agent"] for each in result.json["attempts"]] == ["claude", "codex", "claude"]
    assert (result.code, result.json["agent"], outcomes(result)[1]) == (1, "codex", "convert still_red *")
    assert result.json["usage"] == {"input_tokens": 20, "output_tokens": 4, "cost_usd": 0.5}
    assert result.json["run"] + "a" not in result.out


JAVASCRIPT = {
    "spike.md": "claim: Spaces become hyphens.\nfalsify_cmd: npm test\nrepeats: 1\n",
    "package.json": '{"scripts": {"test": "node --test"}}',
    "slug.js": "exports.slug = (text) => text;\n",
    "test/slug.test.js": "const {slug} = require('../slug');\n"
    "require('node:test')('one', () => require('node:assert').equal(slug('a b'), 'a-b'));\n",
}


@slow
def test_in_javascript_one_attempts_test_exposes_anothers_partial_fix(cli, tmp_path):
    def own(name, claim):
        test = f"require('node:test')('{name}', () => require('node:assert').equal({claim}));\n"
        return writes("const lib = require('../slug');\n" + test, f"test/{name}.test.js")

    partial = "exports.hyphen = () => '-';\nexports.slug = (text) => text.replace(' ', exports.hyphen());\n"
    whole = "exports.slug = (text) => text.replaceAll(' ', '-');\n"
    first = [
        writes(partial, "slug.js"),
        own("helper", "lib.hyphen(), '-'"),
        own("unmet", "lib.slug(''), '-'"),
    ]
    second = [writes(whole, "slug.js"), own("many", "lib.slug('a b c'), 'a-b-c'")]
    project = write_files(tmp_path / "project", JAVASCRIPT)

    result = cli.run("local", project, by_attempt("; ".join(first), "; ".join(second)), "--attempts", 2)

    assert (outcomes(result), warnings(result)) == (["ship", "ship *"], [])
    (found,) = result.json["disagreements"]
    assert found["subject"] == "test/many.test.js::many"
    assert [each["result"].split()[0] for each in found["results"]] == ["fails", "passes"]


@pytest.mark.parametrize(
    "flags",
    [["--agent-cmd=a", "--agent-cmd=b", "--attempts=1"], ["--agent-cmd=a", "--attempts=2", "--retries=1"]],
)
def test_flags_that_do_not_fit_are_refused(cli, tmp_path, flags):
    assert cli("run", "local", make_spike(tmp_path / "project"), *flags, "--json").error == "usage"


@slow
def test_a_batch_and_a_rerun_take_the_number_from_the_configuration_and_the_last_run(cli, host, tmp_path):
    project = make_spike(tmp_path / "project")
    config = write_files(cli.state, {"config.toml": "attempts = 2\n"}) / "config.toml"
    agents = ["--agent-cmd", CHEAT, "--agent-cmd", HONEST]
    queued = cli("batch", project, "--on", *on(host), *agents, "--detach")
    assert (queued.code, "2 times the cost" in queued.out) == (0, True)
    assert cli("attach", "--all", cwd=project).code == 0
    config.unlink()
    again = cli("rerun", "--json", cwd=project)
    assert [each.split()[0] for each in outcomes(again)] == ["kill", "ship"]
    assert cli("bundle", "-o", tmp_path / "ship.zip", cwd=project).code == 0
    assert cli("verify", tmp_path / "ship.zip", project).code == 0
