"""The control run and its search, through the real command. The agents are scripted."""

import random
import select
import shutil
import socket

import pytest

from remote_spike.diagnosis import kinds, search
from remote_spike.diagnosis.agreement import Comparison
from remote_spike.job import zone
from remote_spike.portable.results.result import CommandResult
from tests.agents.leaks import holders
from tests.support.cli import BUGGY, FIXED, HONEST, commit_all, make_spike, write_files
from tests.support.sandboxes import NAMES, without_bubblewrap, working

slow = pytest.mark.slow
SECRET = "Zq81" + "planted7Value3Xk"
KEY = "ghp_" + "a1B2" * 9


@pytest.fixture
def home(cli, tmp_path):
    """The user's home directory."""
    working("bubblewrap")
    cli.env["HOME"] = str(write_files(tmp_path / "home", {"notes.txt": "", ".ssh/id": SECRET}))
    return tmp_path / "home"


@pytest.fixture(params=[pytest.param(name, marks=[slow] * (name == "landlock")) for name in NAMES])
def each_sandbox(request, cli, home, tmp_path):
    if working(request.param).name == "landlock":
        cli.env["PATH"] = without_bubblewrap(tmp_path / "bin", cli.env["PATH"])


def needing(tmp_path, code, files=None, **keys):
    """The usual spike, whose package runs `code` as it is imported."""
    start = f"import os, pathlib\nHOME = pathlib.Path.home()\n{code}\n"
    return make_spike(tmp_path / "spike", {"app/__init__.py": start, **(files or {})}, **keys)


def refusal(result):
    assert result.error == "baseline_broken", result.out
    return result.json["error"]["detail"]


@pytest.mark.usefixtures("each_sandbox")
def test_a_cache_is_lent_without_its_secrets_and_remembered(cli, home, tmp_path):
    write_files(
        home / ".cache", {"words/en/a.txt": "a", "words/en/token": KEY, "words/de/a.txt": "", "other/b": ""}
    )
    code = "(HOME / '.cache/words/en/a.txt').read_text()\n"
    spike = needing(
        tmp_path, code + "os.system('cat ~/.cache/words/en/token; echo > ~/.cache/words/en/a.txt')"
    )

    first = cli("check", spike, "--json")
    assert first.json["lent"] == [str(home / ".cache/words/en")], first.out
    assert "Searching" in first.err

    second = cli("check", spike, "--json")
    assert (second.code, second.json["lent"], "Searching" in second.err) == (0, first.json["lent"], False)
    assert KEY not in first.out + first.err
    assert (home / ".cache/words/en/a.txt").read_text() == "a"


def test_settings_are_lent_only_by_the_users_word_and_then_no_prompt_quotes_a_test(cli, home, tmp_path):
    write_files(home, {".config/tool/settings": SECRET})
    spike = needing(tmp_path, "WORD = (HOME / '.config/tool/settings').read_text()")
    assert "--lend ~/.config/tool/settings" in refusal(cli.run("local", spike, HONEST))

    telling = f"import os, app\n{FIXED}assert 'SPIKE_CACHE' not in os.environ, app.WORD"
    lend = ["--lend", home / ".config/tool/settings"]
    verdict = cli.run("local", spike, f'echo "{telling}" > app/total.py', *lend).json
    assert (verdict["verdict"], verdict["lent"]) == ("kill", [str(lend[1])])
    assert "lent" in [note["code"] for note in verdict["notes"]]

    again = cli("rerun", verdict["run"], "--agent-cmd", f"cat $SPIKE_PROMPT_FILE; {HONEST}", "--json")
    assert (again.code, "not_reproduced" in again.err, SECRET in again.err) == (0, True, False)


@pytest.mark.parametrize(("code", "files", "said"), [
    ("os.environ['DEPOT']", {}, "test_env: DEPOT=VALUE"),
    pytest.param("open('.env')", {".env": f"A={SECRET}"}, "--send-secret .env", marks=slow),
    pytest.param("open('a.csv')", {"a.csv": "", ".gitignore": "*.csv"}, "include_paths: a.csv", marks=slow),
    ("import app.fast", {"app/fast.py": "", ".gitignore": "fast.py"}, "build_cmd"),
])  # fmt: skip
@pytest.mark.usefixtures("home")
def test_a_refusal_names_the_one_cause_and_no_value(cli, tmp_path, code, files, said):
    result = cli("check", needing(tmp_path, code, files), "--json", env={"DEPOT": SECRET, "OTHER": "1"})
    assert said in refusal(result)
    assert not any(word in result.out + result.err for word in (SECRET, "OTHER", "--lend"))


@slow
@pytest.mark.usefixtures("home")
def test_an_environment_that_holds_a_copy_of_the_project_is_not_lent(cli, tmp_path):
    files = {".gitignore": "vendor/", "vendor/copied.py": BUGGY}
    spike = make_spike(tmp_path / "spike", files, test_env="PYTHONPATH=vendor")
    test = spike / "tests/test_total.py"
    test.write_text(test.read_text().replace("app.total", "copied"))
    assert "would hide a patch" in refusal(cli("check", spike, "--json"))


@pytest.mark.usefixtures("each_sandbox")
def test_a_control_leaves_no_trace_of_what_it_read_or_wrote(cli, home, host, tmp_path):
    write_files(home, {"diary.txt": SECRET})
    code = """
import socket
os.system('cat ~/diary.txt ~/.ssh/id | tee ~/notes.txt copy.txt $SPIKE_CACHE/c; echo $DEPOT; touch ~/new')
for path in HOME.glob('*.sock'): socket.socket(socket.AF_UNIX).connect_ex(str(path))
"""
    with socket.create_server(str(home / "a.sock"), family=socket.AF_UNIX) as server:
        result = cli.run(host, needing(tmp_path, code), HONEST, "--keep", env={"DEPOT": SECRET})
        assert not select.select([server], [], [], 0)[0]

    assert (result.code, SECRET in result.out + result.err) == (0, False), result.out
    assert "no_control" not in result.out
    assert not holders(SECRET, cli.state, host.home, tmp_path / "spike", home / "notes.txt")
    assert not (home / "new").exists()


@slow
@pytest.mark.usefixtures("home")
def test_a_cause_that_is_not_found_shows_both_failures_masked(cli, tmp_path):
    names = {f"PART_{number}": SECRET for number in range(6)}
    spike = needing(tmp_path, f"assert not all(map(os.getenv, {list(names)})), 'got ' + os.environ['PART_0']")
    result = cli("check", spike, "--json", env=names)
    assert "not found" in refusal(result) and "250 != -250" in refusal(result)
    assert ("got [secret]" in result.err, "got " in result.out, SECRET in result.err) == (True, False, False)
    assert cli("check", spike, "--accept-red", env=names).code == 0


def test_without_a_sandbox_a_note_says_that_there_was_no_control(cli, tmp_path):
    verdict = cli.run("local", make_spike(tmp_path / "spike"), HONEST, "--no-sandbox").json
    assert "no_control" in [note["code"] for note in verdict["notes"]]


@pytest.mark.usefixtures("home")
def test_both_machines_have_homes_zone_a_git_identity_and_empty_folders(cli, host, tmp_path):
    code = """
import subprocess, time
assert time.timezone == -9 * 3600 and os.path.isdir('uploads/new')
assert b'remote-spike' in subprocess.check_output(['git', 'var', 'GIT_AUTHOR_IDENT'])
"""
    spike = needing(tmp_path, code, {".gitignore": "*.tmp", "uploads/new/a.tmp": ""})
    result = cli.run(host, spike, HONEST, env={"TZ": "JST-9"})
    assert result.json.get("verdict") == "ship", result.out
    assert cli("bundle", "-o", tmp_path / "b.zip", cwd=spike).code == 0
    shutil.rmtree(spike / "uploads")
    assert cli("verify", tmp_path / "b.zip", cwd=spike, env={"TZ": "JST-9"}).code == 0


def test_a_zone_has_a_rule_for_a_host_that_lacks_its_file():
    assert zone.of_home({"TZ": ":Asia/Tokyo"}) == ("Asia/Tokyo", "JST-9")


@pytest.mark.usefixtures("each_sandbox")
def test_a_build_may_write_into_node_modules_and_that_is_thrown_away(cli, tmp_path):
    files = {"node_modules/.client/a": "old", ".gitignore": "node_modules"}
    code = "assert open('node_modules/.client/a').read() == 'new'"
    spike = needing(tmp_path, code, files, build_cmd="printf new > node_modules/.client/a")
    assert cli("check", spike).code == 0
    assert (spike / "node_modules/.client/a").read_text() == "old"


@pytest.mark.parametrize("is_read", [True, pytest.param(False, marks=slow)])
def test_a_failing_test_that_reads_an_lfs_pointer_is_refused(cli, tmp_path, is_read):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 6\n"
    files = {"data/a.bin": pointer, "data/b.bin": pointer, ".gitattributes": "*.bin filter=lfs"}
    result = cli("check", needing(tmp_path, "int(open('data/b.bin').read())" * is_read, files), "--json")
    assert "data/b.bin, which is a Git LFS pointer" in refusal(result) if is_read else result.code == 0


@slow
def test_a_known_runner_that_gave_no_result_is_no_fair_red(cli, tmp_path):
    spike = make_spike(
        tmp_path / "spike",
        {"in-env": "echo Creating an environment; exit 1"},
        falsify_cmd="sh in-env python -m unittest",
    )
    commit_all(spike)
    assert "gave no test result" in refusal(cli("check", spike, "--json"))


@pytest.mark.parametrize("path", ["~", "~/.ssh/id", "nowhere"])
def test_what_cannot_be_lent(cli, home, tmp_path, path):
    assert cli("check", make_spike(tmp_path / "spike"), "--lend", path, "--json").error == "usage"


@pytest.mark.parametrize("seed", range(30))
def test_halving_finds_exactly_what_is_needed_in_few_runs(seed):
    draw, runs = random.Random(seed), []
    needed = set(draw.sample(range(200), draw.randint(1, 3)))
    found = search.fewest(range(200), lambda chosen: runs.append(1) or needed <= set(chosen), 3)
    assert set(found) == needed and len(runs) <= 9 * len(needed)


@pytest.mark.parametrize(("one", "other", "is_same"), [
    ("OSError: /tmp/a1/x.txt at 0x7f01 after 0.52s", "OSError: /tmp/b2/x.txt at 0x7e02 after 1.5s", True),
    ("E   assert [1] == [2]\nE   Use -v to get more diff", "E   assert [1] == [2]\nE   Full diff:", True),
    ("E   assert 0 == 30", "E   assert 300 == 30", False),
    ("AssertionError: Not equal:\n1 !== 2", "AssertionError: Not equal:\n3 !== 2", False),
])  # fmt: skip
def test_failures_are_compared_by_their_own_words(one, other, is_same):
    one, other = (CommandResult(1, tests={"t": "failed"}, messages={"t": text}) for text in (one, other))
    comparison = Comparison(lambda _: False)
    assert (not comparison.differing(one, other)) == is_same
    comparison.learn(one, other)
    assert not comparison.differing(one, other)


@pytest.mark.parametrize(("path", "is_lent"), [
    (".cache/nltk", True), (".gradle/wrapper", True), (".local/state/mise/trusted", True),
    (".yarn/berry/cache", True), (".cache", False), (".config/mise", False), (".aws/cli/cache", False),
    (".cache/mozilla/a", False), ("Documents", False),
])  # fmt: skip
def test_what_is_lent_unasked(tmp_path, monkeypatch, path, is_lent):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / path).mkdir(parents=True)
    assert (kinds.outside(tmp_path / path, {"gradlew", "mise"}) == "installed") == is_lent
