"""Line endings that git converts, and red tests that are not committed. The agents are scripted."""

import shutil

import pytest

from remote_spike.tree.line_endings import converted_in
from tests.support.cli import FIXED, HONEST, PROJECT, TEST, committed, git, make_spike, write_files

slow = pytest.mark.slow
CRLF_FIXED = FIXED.replace("\n", "\r\n").encode()


@pytest.fixture
def crlf(tmp_path):
    """A checkout with CRLF, and beside it a colleague's with LF."""
    git(
        committed(make_spike(tmp_path / "colleague")),
        "clone",
        "-q",
        "-c",
        "core.autocrlf=true",
        ".",
        "../mine",
    )
    for setting in (("user.name", "Test"), ("user.email", "test@example.com")):
        git(tmp_path / "mine", "config", *setting)
    return tmp_path / "mine"


@slow
def test_a_one_line_fix_is_one_line_and_fits_every_clone(cli, crlf, tmp_path):
    """The agent's editor saves with LF, even a test that it only opened."""
    colleague, bundle = tmp_path / "colleague", tmp_path / "b.zip"
    verdict = cli.run("local", crlf, f"{HONEST}; sed -i 's/\\r$//' fixtures/oracle.json").json
    assert (verdict["verdict"], verdict["lines_added"], verdict["lines_removed"]) == ("ship", 1, 1)
    assert cli("bundle", "-o", bundle, cwd=crlf).code == 0
    assert cli("verify", bundle, cwd=colleague).code == 0
    (tmp_path / "fix.patch").write_text(cli("diff", cwd=crlf).out)
    git(colleague, "apply", "../fix.patch")
    assert (colleague / "app/total.py").read_bytes() == FIXED.encode()
    assert cli("apply", "--branch", "fix", cwd=crlf).code == 0
    assert (crlf / "app/total.py").read_bytes() == CRLF_FIXED
    assert git(crlf, "show", "--format=", "--numstat") == "1\t1\tapp/total.py\n"
    assert cli("verify", bundle, "--json", cwd=crlf).json["verified"]


@slow
@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_a_patch_by_hand_may_have_either_ending(cli, crlf, tmp_path, ending):
    lines = (b" def total(cents):", b"-    return abs(sum(cents))", b"+    return sum(cents)", b"")
    patch = b"--- a/app/total.py\n+++ b/app/total.py\n@@ -1,2 +1,2 @@\n" + ending.join(lines)
    write_files(tmp_path, {"fix.patch": patch})
    assert cli("seal", cwd=crlf).code == 0
    assert cli("judge", "--patch", tmp_path / "fix.patch", "--json", cwd=crlf).json["lines_added"] == 1
    assert cli("apply", cwd=crlf).code == 0
    assert (crlf / "app/total.py").read_bytes() == CRLF_FIXED


def test_only_what_git_would_convert_counts(tmp_path):
    committed(write_files(tmp_path, {"stored.txt": "a\r\n"}))
    files = dict.fromkeys(["a.txt", "b.bat", "c.dat", "d.py"], "a\r\n") | {
        "lf.txt": "a\n",
        "nul.txt": "\0\r\n",
    }
    write_files(tmp_path, {".gitattributes": "*.txt text=auto\n*.bat eol=crlf\n*.dat -text\n", **files})
    paths = {*files, "stored.txt"}
    assert converted_in(tmp_path, paths) == ("a.txt", "b.bat")
    git(tmp_path, "config", "core.autocrlf", "input")
    assert converted_in(tmp_path, paths) == ("a.txt", "b.bat", "d.py")


def test_the_branch_holds_the_red_test_as_it_was_sealed(cli, tmp_path):
    keys = {"holdout_paths": "tests/test_held.py", "holdout_cmd": "python -m unittest tests.test_held"}
    top = make_spike(tmp_path / "spike", {"fixtures/oracle.json": "[]\n"}, **keys)
    (top / "tests/test_total.py").unlink()
    committed(top)
    secret = "zq81hTk20sLp77Xw"
    others = {
        "tests/test_held.py": TEST.replace("TotalTest", "Held"),
        "tests/test_draft.py": "",
        "app/other.py": "VALUE = 2\n",
    }
    write_files(top, PROJECT | others | {".env": f"API_KEY={secret}\n", "tests/key.txt": secret})
    assert cli.run("local", top, HONEST, "--send-secret", ".env").code == 0
    write_files(top, {"tests/test_total.py": TEST + "# since the seal\n"})
    assert cli("apply", "--branch", "fix", cwd=top).code == 0
    held = git(top, "show", "--format=", "--name-only").split()
    assert held == ["app/total.py", "fixtures/oracle.json", "tests/test_total.py"]
    assert git(top, "show", "HEAD:tests/test_total.py") == TEST
    assert git(top, "status", "--short", "-uno").splitlines() == [" M app/other.py", " M tests/test_total.py"]


@slow
def test_a_red_test_inside_the_patched_file_is_committed_with_it(cli, tmp_path):
    if not shutil.which("cargo"):
        pytest.skip("cargo is not installed")
    source = "pub fn two() -> u8 { 3 }\n"
    files = {
        "Cargo.toml": '[package]\nname = "two"\nversion = "0.1.0"\n',
        ".gitignore": "target/\nCargo.lock\n",
    }
    spike = "claim: Two is two.\nfalsify_cmd: cargo test --lib\nrepeats: 1\n"
    top = committed(write_files(tmp_path / "spike", {**files, "src/lib.rs": source, "spike.md": spike}))
    test = "#[test]\nfn is_two() { assert_eq!(two(), 2); }\n"
    write_files(top, {"src/lib.rs": source + test})
    assert cli.run("local", top, "sed -i 's/{ 3 }/{ 2 }/' src/lib.rs").code == 0
    assert cli("apply", "--branch", "fix", cwd=top).code == 0
    assert git(top, "show", "HEAD:src/lib.rs") == source.replace("3", "2") + test
    assert git(top, "status", "--short") == ""
