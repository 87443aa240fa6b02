"""Git where projects expect it: one commit and the nearest tag, on both machines."""

import pytest

from tests.support.cli import commit_all, git, write_files
from tests.support.hosts import everything_on

# It fails at the first line that does not hold, and spoils the repository for whoever comes next.
CHECK = """\
set -e
test "$(git describe --dirty)" = "v1.2.0$(grep -q fixed value.txt && echo -dirty)"
test "$(git rev-parse --show-prefix)" = "$1"
test "$(git rev-list --count --all)" = 1
test "$(git ls-files | xargs)" = "check.sh spike.md value.txt"
test -z "$(git remote)"
test "$HOME" = "$3" || git config core.fsmonitor "touch $2"  # the host's own git would obey it
git tag -d v1.2.0
grep -q fixed value.txt
"""


@pytest.mark.parametrize(
    ("prefix", "flags"),
    [
        ("libs/one/", []),
        pytest.param("libs/one/", ["--no-sandbox"], marks=pytest.mark.slow),
        pytest.param("", [], marks=pytest.mark.slow),
        pytest.param("", ["--no-sandbox"], marks=pytest.mark.slow),
    ],
)
def test_both_machines_have_the_sealed_files_and_the_tag_and_no_more(cli, host, tmp_path, prefix, flags):
    top, ran = tmp_path / "top", tmp_path / "monitor-ran"
    keys = f"falsify_cmd: sh check.sh '{prefix}' {ran} {host.home}\n"
    keys += "holdout_paths: held.sh\nholdout_cmd: sh held.sh\n"
    spike = write_files(
        top / prefix,
        {
            "spike.md": f"claim: It is fixed.\n{keys}",
            "check.sh": CHECK,
            "held.sh": "! git cat-file -e HEAD:./held.sh && grep -q fixed value.txt\n",
            "value.txt": "only-in-history\n",
            ".env": "TOKEN=sent-on-purpose\n",
        },
    )
    commit_all(top)
    git(top, "tag", "v1.2.0")
    git(top, "remote", "add", "origin", "https://example.com/only-at-home.git")
    (spike / "value.txt").write_text("broken\n")
    git(top, "commit", "-qam", "Break it")
    git(top, "tag", "latest")
    agent = "git ls-files --error-unmatch .env || git clean -fd && echo fixed > value.txt"
    verdict = cli.run(host, spike, agent, "--send-secret", ".env", "--keep", *flags).json
    assert (verdict["verdict"], verdict["changed"], list(verdict["set_aside"])) == ("ship", ["value.txt"], [])
    assert not ran.exists()
    assert b"only-in-history" not in everything_on(host) and b"only-at-home" not in everything_on(host)


def test_a_subfolder_of_a_linked_worktree_has_its_git_too(cli, tmp_path):
    spike = "claim: Fixed.\nfalsify_cmd: git rev-parse --show-prefix; git rev-list --count @; false\n"
    commit_all(write_files(tmp_path / "main", {"sub/spike.md": spike}))
    git(tmp_path / "main", "worktree", "add", "-q", tmp_path / "linked")
    found = cli("check", tmp_path / "linked/sub", "--accept-red", "--json")
    assert found.code == 0 and found.json["baseline"]["output"].split() == ["sub/", "1"], found
