"""Which files of settings stay home. Every token here is made up."""

from dataclasses import replace

import pytest

from remote_spike.model.limits import Limits
from remote_spike.model.spike import Spike
from remote_spike.secrets import credentials, leaks
from remote_spike.tree.choose import choose
from remote_spike.tree.diffing import diff
from tests.support.cli import commit_all, git, write_files
from tests.support.trees import Sealed

TOKEN = "q7Lw2Zr9Tb4Xn6Vd"
ISSUED = "ghp" + "_" + TOKEN * 2
STAY = {
    ".mcp.json": f'{{"servers": {{"a": {{"env": {{"SERVICE_TOKEN": "{TOKEN}"}}}}}}}}',
    "b/.mcp.json": f'{{"headers": {{"Authorization": "Bearer {TOKEN}"}}}}',
    "c/.mcp.json": f'{{"args": ["--api-key", "{TOKEN}"]}}',
    ".claude/settings.local.json": '{"env": {"ANTHROPIC_API_KEY": "planted-for-the-test"}}',
    ".aider.conf.yml": f"openai-api-key: {TOKEN}\n",
    "b/.aider.conf.yml": f"api-key:\n- gemini={TOKEN}\n",
    ".gemini/oauth_creds.json": f'{{"refresh_token": "1//{TOKEN}"}}',
    ".cargo/config.toml": f'[registry]\ntoken = "{TOKEN}"\n',
    "uv.toml": 'index-url = "https://me:hunter2@index.example.com/simple"\n',
    "requirements-dev.txt": f"git+https://{TOKEN}{TOKEN}@example.com/a.git\n",
    "config/database.yml": f"production:\n  password: {TOKEN}\n",
    "deploy.xml": f"<server><password>{TOKEN}</password></server>",
    "opencode.json": f'{{"anything": "{ISSUED}"}}',
    ".npmrc.bak": "_authToken=a",
    "#.env#": "A=1",
    ".credentials.json.swp": "x",
    "credentials copy.json": "{}",
    "secrets.yml.2026-01-02": "a: b",
    ".mcp.json~": "{}",
    "notes.md.orig": "of an excluded file",
}
GO = {
    "package.json": '{"dependencies": {"jsonwebtoken": "^9.0.0", "registry-auth-token": "5.0.1-rc1"}}',
    "locales/de.json": '{"password": "Passwort2"}',
    "ui.json": '{"password": "Passwort", "eos_token": "<|endoftext|>", "token": "Enter 1 token"}',
    "compose.yml": "POSTGRES_PASSWORD: postgres\nURL: postgres://app:app@db/app\n",
    ".github/workflows/ci.yml": "token: ${{ secrets.TOKEN }}\nid-token: write\nurl: redis://:pass@localhost\n",
    "tox.ini": "setenv =\n  SECRET_KEY=test-secret-123\npassenv = GITHUB_TOKEN\n",
    "d/.mcp.json": '{"env": {"API_KEY": "${API_KEY}", "TOKEN": "your-token-here"}}',
    "config.example.yml": f"token: {TOKEN}\n",
    "tests/fixtures/reply.json": f'{{"access_token": "{TOKEN}", "other": "{ISSUED}"}}',
    "tests/urls.yaml": "- http://user:s3cr3t@example.com/\n",
    "other.md.orig": "of a file that goes",
}


def split(root, **keys):
    found = choose(root, Spike("c", "f", "i", **keys), limits=Limits())
    return set(found.files), {each.path for each in found.withheld}


def test_settings_that_hold_a_token_stay_with_their_copies(tmp_path):
    commit_all(write_files(tmp_path, {**STAY, **GO, "notes.md": ""}))
    write_files(tmp_path, {"tests/mine.json": ISSUED, "tests/new.json": f'{{"token": "{TOKEN}"}}'})
    goes, stays = split(tmp_path, exclude_paths=("notes.md",))
    assert stays == {*STAY, "notes.md", "tests/mine.json"}
    assert goes == {*GO, "tests/new.json"}


def test_what_a_filter_keeps_encrypted_stays(tmp_path):
    rules = "vault/** filter=git-crypt\nturned.py filter=mine\ntidy.py filter=tidy\nbig.bin filter=lfs\n"
    files = dict.fromkeys(["vault/a.py", "turned.py", "tidy.py", "big.bin"], "some words \n")
    write_files(tmp_path, {".gitattributes": rules, **files})
    assert split(tmp_path)[1] == {"vault/a.py"}
    git(tmp_path, "init", "-q")
    git(tmp_path, "config", "filter.mine.clean", "tr a-z b-za")
    git(tmp_path, "config", "filter.tidy.clean", "sed 's/ $//'")
    commit_all(tmp_path)
    assert split(tmp_path)[1] == {"vault/a.py", "turned.py"}
    assert choose(tmp_path, None, send_secrets=["vault"], limits=Limits()).sent_secrets == ("vault/a.py",)


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("GH_PAT=abc agent", "GH_PAT=[secret] agent"),
        (f"X={TOKEN}{TOKEN} agent", "X=[secret] agent"),
        (f"agent {ISSUED}", "agent [secret]"),
        ("agent --api-key 'a b' --db=pg://me:pw@db", "agent --api-key [secret] --db=pg://me:[secret]@db"),
        (
            "curl -H 'Authorization: Bearer abc' -u me:pw",
            "curl -H 'Authorization: Bearer [secret]' -u me:[secret]",
        ),
        ('API_KEY="$KEY" PYTHONPATH=src pytest -k compat', 'API_KEY="$KEY" PYTHONPATH=src pytest -k compat'),
    ],
)
def test_a_key_in_a_command_is_masked(command, shown):
    assert credentials.masked_command(command) == shown
    assert credentials.masked_command(shown) == shown


@pytest.mark.parametrize(("text", "has_key"), [
    (f"<!-- {ISSUED} -->", True),
    (f"Call it with `--token {TOKEN}` first.", True),
    ("Use DB_PASSWORD=correcthorse here.", True),
    ("Use DB_PASSWORD=your-password here, or `GH_PAT=[secret]`.", False),
    ("Bearer authentication fails after sorted(key=str.lower).", False),
])  # fmt: skip
def test_a_key_in_prose_is_told_from_words_and_code(text, has_key):
    assert any(credentials.in_prose(text)) == has_key


def leaks_in(tree, edits, sent=()):
    seal = replace(tree.seal, sent_secrets=sent)
    found = leaks.in_diffs(diff(tree.changes(edits), tree.read), leaks.Sent(seal, tree.read))
    return [(leak.path, leak.line) for leak in found]


def test_a_new_token_is_found_behind_many_that_the_project_has_already():
    public = "".join(f"{ISSUED}{number:02}\n" for number in range(30))
    edits = {"same.txt": public, "more.txt": f"{public}{ISSUED}new\n"}
    assert leaks_in(Sealed({"samples.txt": public}), edits) == [("more.txt", 31)]


def test_a_sent_secret_is_found_in_a_bulk_file():
    edits = {"table.csv": f"{'1,' * 2**21}\n{TOKEN}\n"}
    assert leaks_in(Sealed({".env": f"A={TOKEN}\n"}), edits, (".env",)) == [("table.csv", 2)]


def test_among_a_bulk_of_data_a_file_is_read_where_its_path_hints_at_a_secret(tmp_path):
    hinted = ["top.json", ".hidden/a.json", "data/.a.json", "data/ID_a.json", "data/Deploy/a.json"]
    bulk = {f"data/{number}.json": "{}" for number in range(1001)}
    write_files(tmp_path, bulk | dict.fromkeys(hinted, f'{{"anything": "{ISSUED}"}}'))

    assert split(tmp_path) == (set(bulk), set(hinted))
