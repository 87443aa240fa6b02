"""Several spikes of one repository share their defaults, and each becomes a branch of its own."""

import pytest

from remote_spike.formats import spike_file
from remote_spike.model.errors import SpikeError
from tests.support.cli import committed, git, make_spike, write_files

TEST = """import unittest

import {0}


class Case(unittest.TestCase):
    def test_{0}(self):
        self.assertEqual({0}.VALUE, 1)
"""


@pytest.mark.parametrize("names", ["ab", pytest.param("abcde", marks=pytest.mark.slow)])
def test_each_branch_holds_one_fix_and_verifies_alone(cli, tmp_path, names):
    folder = committed(write_files(tmp_path / "project", {f"{name}.py": "VALUE = 0\n" for name in names}))
    base = git(folder, "rev-parse", "HEAD")
    claim = "The value of {} is one, whichever of the many callers asks for it, and at whatever time."
    for name in names:
        write_files(folder, {f"test_{name}.py": TEST.format(name)})
        flags = ("--claim", claim.format(name), "--falsify", f"python -m unittest test_{name}")
        assert cli("init", "--name", name, *flags, cwd=folder).code == 0
    write_files(folder, {"spike-defaults.md": (folder / "spike-defaults.md").read_text() + "repeats: 1\n"})
    for name in names:
        agent = f"test $(ls test_* | wc -l) = 1 && echo 'VALUE = 1' > {name}.py"
        assert cli.run("local", folder / f"spikes/{name}.md", agent).code == 0
    for name in names:
        assert (done := cli("apply", name, "--branch", name, cwd=folder)).code == 0, done
        assert cli("bundle", name, "-o", tmp_path / f"{name}.zip", cwd=folder).code == 0
    for name in names:
        assert git(folder, "rev-parse", f"{name}^") == base
        subject, *files = git(folder, "show", "--name-only", "--format=%s", name).split("\n")
        assert subject == claim.format(name)
        assert set(files) == {"", f"{name}.py", "spike-defaults.md", f"spikes/{name}.md", f"test_{name}.py"}
        git(tmp_path, "clone", "-q", "-b", name, folder, name)
        assert (done := cli("verify", tmp_path / f"{name}.zip", cwd=tmp_path / name)).code == 0, done


@pytest.mark.slow
def test_a_spike_that_was_run_on_the_last_ones_branch_is_told_how_to_verify(cli, tmp_path):
    folder = committed(write_files(tmp_path / "project", {"a.py": "VALUE = 0\n", "b.py": "VALUE = 0\n"}))
    for name in "ab":
        write_files(folder, {f"test_{name}.py": TEST.format(name)})
        cli(
            "init",
            "--name",
            name,
            "--claim",
            f"{name} is one.",
            "--falsify",
            f"python -m unittest test_{name}",
            cwd=folder,
        )
        assert cli.run("local", folder / f"spikes/{name}.md", f"echo 'VALUE = 1' > {name}.py").code == 0
        done = cli("apply", name, "--branch", name, cwd=folder)
    assert "--current" in done.out
    assert (git(folder, "status", "--short"), (folder / "a.py").read_text()) == ("", "VALUE = 0\n")
    assert cli("rejudge", "b", "--current", cwd=folder).code == 0
    assert cli("bundle", "b", "-o", tmp_path / "b.zip", cwd=folder).code == 0
    assert cli("verify", tmp_path / "b.zip", cwd=folder).code == 0


def test_a_spikes_own_key_wins_and_the_defaults_are_guarded(cli, tmp_path):
    folder = make_spike(tmp_path / "spike", {"spike-defaults.md": "repeats: 5\nBudget: 20m\n"})
    read = cli("check", "--json", cwd=folder).json
    assert (read["spike"]["repeats"], read["spike"]["max_seconds"]) == (1, 1200)
    assert read["from_defaults"] == ["max_minutes"]
    assert (
        cli.run("local", folder, "echo 'max_hunks: 9' >> spike-defaults.md").codes[0] == "spike_file_changed"
    )


@pytest.mark.parametrize("line", ["claim: It holds.", "Falsifier: true", "repeats: many"])
def test_a_fault_in_the_defaults_is_named_with_their_file(tmp_path, line):
    make_spike(tmp_path, {"Spike-Defaults.md": f"\n{line}\n"})
    with pytest.raises(SpikeError, match=r"Spike-Defaults\.md, line 2"):
        spike_file.load(tmp_path, 10_000)
