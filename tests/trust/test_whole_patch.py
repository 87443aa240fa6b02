"""The patch is the fix: all of it, and nothing that only lay around."""

import pytest

from remote_spike.judge.sorting import sort
from remote_spike.witnesses.discover import Witnesses
from tests.support.cli import FIXED, HONEST, commit_all, git, make_spike, write_files
from tests.support.trees import Sealed

IN_DATA = {".gitignore": "data/\n*.log\n", "app/data/__init__.py": ""}
NEW_MODULE = {
    "app/data/sums.py": FIXED,
    "app/data/run.log": "",
    "app/total.py": "from app.data.sums import total\n",
}


@pytest.fixture
def broadly_ignored(tmp_path):
    spike = make_spike(tmp_path / "spike", IN_DATA, allowed_paths="app")
    git(spike, "init", "-q")
    git(spike, "add", "-f", ".")
    commit_all(spike)
    return write_files(spike, {"app/data/mine.py": "# never sealed\n"})


def test_a_new_module_beside_tracked_ones_ships_though_a_broad_rule_ignores_it(cli, broadly_ignored):
    writes = "; ".join(f"printf %s '{text}' > {path}" for path, text in NEW_MODULE.items())
    result = cli.run("local", broadly_ignored, f"{writes}; mkdir data; touch data/x.py; spike-check")
    assert (result.code, result.json["changed"]) == (0, ["app/data/sums.py", "app/total.py"])
    assert {"app/data/run.log", "data/x.py"} <= set(result.json["set_aside"])


@pytest.mark.slow
def test_so_it_does_in_work_by_hand(cli, broadly_ignored):
    assert cli("seal", broadly_ignored).code == 0
    result = cli("judge", "--tree", ".", "--json", cwd=write_files(broadly_ignored, NEW_MODULE))
    assert (result.code, result.json["changed"]) == (0, ["app/data/sums.py", "app/total.py"])


PROJECT = {
    "app.py": "",
    "README.md": "Add it to your ~/.bashrc.\n",
    "CLAUDE.md": "Keep WORKLOG.md up to date.\n",
    ".claude/hooks/log.sh": "date >> .claude/logs/tools.jsonl\n",
    ".claude/hooks.log": "",
    ".serena/project.yml": "",
    "tests/test_app.py": "open(ROOT / '.myapp' / 'defaults.ini')\n",
}


@pytest.mark.parametrize(
    ("path", "allowed", "fate"),
    [
        (".claude/logs/tools.jsonl", (), "scratch"),
        (".claude/hooks.log", (), "scratch"),
        (".cursor/notes/hypothesis.md", ("app.py",), "scratch"),
        (".opencode/package.json", ("app.py",), "scratch"),
        ("src/.index/symbols.json", ("src",), "scratch"),
        (".serena/project.yml", ("app.py",), "scratch"),
        (".bashrc", ("app.py",), "scratch"),
        ("WORKLOG.md", (), "scratch"),
        (".serena/project.yml", (), "patch"),
        (".claude/hooks/log.sh", (), "patch"),
        (".github/workflows/new.yml", (), "patch"),
        (".changeset/brave-owls.md", (), "patch"),
        (".myapp/defaults.ini", (), "patch"),
        (".ops/deploy.yml", (".ops/*.yml",), "patch"),
        (".prettierrc", (), "patch"),
    ],
)
def test_what_tools_keep_for_themselves_is_set_aside(path, allowed, fate):
    tree = Sealed(PROJECT, allowed_paths=allowed)
    found = sort(tree.changes({path: "new\n"}), Witnesses(tree.seal, tree.read), tree.read)
    assert ([change.path for change in getattr(found, fate)], found.breaches) == ([path], ())


def test_no_worktree_is_part_of_the_project_and_a_lost_mode_is_noted(cli, tmp_path):
    spike = make_spike(tmp_path / "spike", allowed_paths=None)
    (spike / "app/total.py").chmod(0o755)
    commit_all(spike)
    git(spike, "worktree", "add", "-q", "trees/mine")
    agent = f"test ! -e trees && git worktree add -q trees/its-own && rm app/total.py && {HONEST}"
    verdict = cli.run("local", spike, agent).json
    assert (verdict["verdict"], verdict["changed"]) == ("ship", ["app/total.py"])
    assert "app/total.py" in next(
        note["detail"] for note in verdict["notes"] if note["code"] == "not_executable"
    )
