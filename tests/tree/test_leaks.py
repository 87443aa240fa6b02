"""What stays home although git would list it: other spikes' held-out tests, and tokens."""

import base64

import pytest

from remote_spike.model.errors import SpikeError
from remote_spike.model.limits import Limits
from remote_spike.model.spike import Spike
from remote_spike.tree.choose import choose
from tests.support.cli import HONEST, commit_all, committed, git, make_spike, write_files
from tests.support.review import send

TOKEN = "ghp_" + "R4nd0mT0k3nV4lu3" * 2
KEY = "-----BEGIN " + "PRIVATE KEY-----\n" + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7\n"


def holding(path):
    return f"claim: c\nfalsify_cmd: true\nholdout_cmd: true\nholdout_paths: {path}\n"


def sent(directory, **spike):
    rules = Spike("c", "true", "id", **spike)
    return set(choose(directory, rules, spike_file="spike.md", limits=Limits()).files)


def test_held_out_tests_of_spikes_above_and_beneath_stay_home(tmp_path):
    files = {
        "spike.md": holding("mid/test_above.py"),
        "mid/spike.md": "",
        "mid/a/b/Spike.md": holding("hidden/"),
        "mid/c/spikes/named.md": holding("'*_more.py'"),
        "mid/c/test_plain.py": "",
    }
    held = dict.fromkeys(("mid/test_above.py", "mid/a/b/hidden/cases.txt", "mid/c/deep/test_more.py"), "")
    commit_all(write_files(tmp_path, files | held))
    assert sent(tmp_path / "mid") == {"spike.md", "a/b/Spike.md", "c/spikes/named.md", "c/test_plain.py"}


def test_an_inner_spike_that_cannot_be_read_is_refused_unless_its_folder_stays_home(tmp_path):
    write_files(tmp_path, {"spike.md": "", "samples/spike.md": "holdout_paths: x\n"})
    with pytest.raises(SpikeError, match="samples"):
        sent(tmp_path)
    assert sent(tmp_path, exclude_paths=("samples",)) == {"spike.md"}


@pytest.mark.parametrize(
    ("path", "text", "stays"),
    [
        ("app/local.py", f"GITHUB = '{TOKEN}'\n", True),
        ("deploy.sh", f"curl -H 'Authorization: token {TOKEN}'\n", True),
        ("config.js", 'export const apiKey = "9f8a7b6c5d4e3f2a1b0c9d8e";\n', True),
        ("db.go", 'const dsn = "postgres://app:hunter2Zx9@db.example.com/app"\n', True),
        ("signer.rb", f'KEY = "{KEY}"\n', True),
        ("app/auth.py", 'token = oauth2_token\nCACHE_KEY = "user_profile_v2"\n', False),
        ("tests/test_auth.py", 'token = "9f8a7b6c5d4e3f2a1b0c9d8e"\n', False),
    ],
)
def test_a_token_in_source_stays_home_until_it_is_committed(tmp_path, path, text, stays):
    commit_all(write_files(tmp_path, {"spike.md": ""}))
    assert (path not in sent(write_files(tmp_path, {path: text}))) == stays
    commit_all(tmp_path)
    assert path in sent(tmp_path)


@pytest.mark.parametrize(
    ("name", "plain", "stays"),
    [
        ("tls.key", KEY, True),
        ("gh", TOKEN, True),
        ("url", "postgres://app:hunter2Zx9@db.example.com/app", True),
        (".dockerconfigjson", '{"auths": {"r.example.com": {"password": "hunter2Zx9"}}}', True),
        ("tls.crt", "-----BEGIN CERTIFICATE-----\nMIIBszCCAVmgAwIBAgIUJ\n", False),
        ("greeting", "Hello from the cluster", False),
    ],
)
def test_a_key_in_base64_stays_home(tmp_path, name, plain, stays):
    text = f"kind: Secret\ndata:\n  {name}: {base64.b64encode(plain.encode()).decode()}\n"
    commit_all(write_files(tmp_path, {"spike.md": "", "k8s/app.yaml": text}))
    assert ("k8s/app.yaml" not in sent(tmp_path)) == stays


def test_a_key_in_the_claim_is_masked_and_its_other_words_are_not(tmp_path):
    claim = f"Totals sorted with key=str.lower load for {TOKEN}."
    run = send(committed(make_spike(tmp_path / "spike", claim=claim, evidence_path="v.json")), HONEST)
    assert run("apply", "--branch", "fix").code == 0
    shown = [*map(run.report, ("md", "html", "junit")), git(run.directory, "log", "-1")]
    for text in (*shown, (run.directory / "v.json").read_text()):
        assert TOKEN[4:12] not in text and "key=str.lower" in text
