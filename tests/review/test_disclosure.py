"""Secrets and held-out tests stay out of reports and bundles, and the verifier's out of the replay."""

import hashlib
import shlex
import shutil

import pytest

from tests.support.cli import HONEST, TEST, committed, git, make_spike
from tests.support.review import members, send

SECRET = "tok-5ecret-91c4"
ENV = f"HOST=localhost\nexport API_TOKEN='{SECRET}'\n"
HELD_OUT = """\
import unittest

from app.total import total


class Quiet(unittest.TestCase):
    def test_unseen_refund(self):
        self.assertEqual(total([-73419]), -73419)
"""


def everything(sent):
    return "".join(sent.report(form) for form in ("md", "html", "junit"))


def unpacked(file):
    return b"".join(members(file).values()).decode()


@pytest.mark.slow
def test_held_out_tests_travel_as_a_count_and_are_not_needed_to_verify(cli, tmp_path):
    keys = {"holdout_paths": "held/", "holdout_cmd": "python -m unittest discover -v -s held"}
    sent = send(
        make_spike(tmp_path / "spike", {"held/test_unseen.py": HELD_OUT, ".env": ENV}, **keys), HONEST
    )
    assert "unseen_refund" in next(sent.cli.state.glob("runs/*/logs/home-holdout.log")).read_text()
    file = sent.bundle(tmp_path / "fix.zip")
    shown = everything(sent) + unpacked(file)
    for private in ("unseen", "73419", hashlib.sha256(HELD_OUT.encode()).hexdigest(), SECRET, ".env"):
        assert private not in shown
    (sent.directory / "held/test_unseen.py").unlink()
    done = cli("verify", file, sent.directory)
    assert done.code == 0, done
    assert "the held-out tests" in done.out


@pytest.mark.slow
def test_a_sent_secret_is_in_no_bundle_and_reaches_a_replay_only_by_the_verifiers_wish(cli, tmp_path):
    files = {".env": ENV, "tests/test_total.py": TEST + "\n\nopen('.env').close()\n"}
    agent = f"cat .env; OTHER_API_KEY=typed-inline true; {HONEST}"
    sent = send(make_spike(tmp_path / "spike", files), agent, "--send-secret", ".env")
    file = sent.bundle(tmp_path / "fix.zip")
    shown = everything(sent) + unpacked(file)
    for private in (SECRET, hashlib.sha256(ENV.encode()).hexdigest(), "typed-inline"):
        assert private not in shown
    (sent.directory / ".env").write_text("API_TOKEN=the-reviewers-own\n")
    hidden = cli("verify", file, sent.directory, "--json")
    assert hidden.error == "baseline_broken"
    assert "--send-secret .env" in hidden.err
    assert cli("verify", file, sent.directory, "--send-secret", ".env").code == 0


@pytest.mark.slow
def test_a_checkout_needs_no_secret_that_the_tests_do_without(cli, tmp_path):
    directory = make_spike(tmp_path / "spike", {".env": ENV, "README": "See localhost."})
    sent = send(directory, f"{HONEST}; echo '# localhost' >> app/total.py", "--send-secret", ".env")
    file = sent.bundle(tmp_path / "fix.zip")
    (directory / ".env").unlink()
    done = cli("verify", file, directory, "--json")
    assert done.code == 0, done
    assert "secret_left_out" in [note["code"] for note in done.json["notes"]]


@pytest.mark.slow
@pytest.mark.parametrize("leak", ["echo A=1 >> .env", "sed 's/^/# /' .env >> app/total.py"])
def test_a_patch_that_holds_a_sent_secret_is_masked_and_not_bundled(tmp_path, leak):
    directory = make_spike(tmp_path / "spike", {".env": ENV}, allowed_paths="app/total.py, .env")
    sent = send(directory, f"{HONEST}; {leak}", "--send-secret", ".env")
    assert SECRET in sent("diff").out
    assert SECRET not in everything(sent)
    assert sent("bundle", "-o", tmp_path / "fix.zip", "--json").error == "secret_in_patch"


KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQDmadeUpForThisTest"
KEY = f"-----BEGIN PRIVATE KEY-----\n{KEY_LINE}\n-----END PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("path", "text", "value"),
    [
        ("app/.env", f"API_TOKEN={SECRET}", SECRET),
        pytest.param("app/deploy", KEY, KEY_LINE, marks=pytest.mark.slow),
        pytest.param("app/other.py", f'KEY = """{KEY}"""', KEY_LINE, marks=pytest.mark.slow),
    ],
)
def test_a_secret_that_the_patch_adds_goes_nowhere_until_it_is_released(tmp_path, path, text, value):
    directory = committed(make_spike(tmp_path / "spike", allowed_paths="app/"))
    sent = send(directory, f"{HONEST}; echo {shlex.quote(text)} | tee {path}")
    assert [(each["code"], each["path"]) for each in sent.verdict["warnings"]] == [("secret_in_patch", path)]
    assert value not in everything(sent)
    for words in (("bundle", "-o", tmp_path / "fix.zip"), ("apply", "--branch", "fix")):
        assert sent(*words, "--json").error == "secret_in_patch"
        assert sent(*words, "--send-secret", path).code == 0
    assert value in git(directory, "show")


@pytest.mark.slow
@pytest.mark.parametrize("kept", [True, False], ids=["by this release", "by one that kept nothing"])
def test_a_sent_secret_stays_masked_when_gc_has_been_and_the_file_has_changed(tmp_path, kept):
    directory = committed(make_spike(tmp_path / "spike", {".env": ENV, ".gitignore": ".env"}))
    agent = f"{HONEST}; sed 's/.*/eval(\"1\") # &/' .env >> app/total.py"
    sent = send(directory, agent, "--send-secret", ".env")
    assert sent.cli("gc", "--older-than", "0").code == 0
    if not kept:
        shutil.rmtree(next(sent.cli.state.glob("runs/*/kept")))
    (directory / ".env").write_text("API_TOKEN=rotated-since\n")
    assert SECRET not in everything(sent)
    for words in (("bundle", "-o", tmp_path / "fix.zip"), ("apply", "--branch", "fix")):
        assert sent(*words, "--json").error == ("secret_in_patch" if kept else "seal_damaged")


@pytest.mark.slow
def test_a_key_typed_into_a_command_is_shown_nowhere(cli, tmp_path):
    keys = {"falsify_cmd": f"DB_PASSWORD={SECRET} python -m unittest", "evidence_path": "out.json"}
    sent = send(committed(make_spike(tmp_path / "spike", **keys)), f"GH_PAT=typed-inline env; {HONEST}")
    file = sent.bundle(tmp_path / "fix.zip")
    assert sent("apply", "--branch", "fix").code == 0
    shown = (
        everything(sent)
        + unpacked(file)
        + git(sent.directory, "log")
        + (sent.directory / "out.json").read_text()
    )
    assert SECRET not in shown
    assert "typed-inline" not in shown
    assert cli("verify", file, sent.directory).code == 0


def test_a_key_in_the_prose_of_the_spike_file_is_bundled_only_once_it_is_released(cli, tmp_path):
    directory = make_spike(tmp_path / "spike")
    with open(directory / "HYPOTHESIS.md", "a") as file:
        file.write(f"\nLog in with DB_PASSWORD={SECRET} to see it.\n")
    sent = send(directory, HONEST)
    refused = sent("bundle", "-o", tmp_path / "fix.zip", "--json")
    assert refused.error == "secret_in_patch" and not (tmp_path / "fix.zip").exists()
    assert "--send-secret HYPOTHESIS.md" in refused.err and SECRET not in refused.out + refused.err
    file = sent.bundle(tmp_path / "fix.zip", "--send-secret", "HYPOTHESIS.md")
    assert cli("verify", file, directory).code == 0


@pytest.mark.slow
def test_a_token_in_a_bulk_file_stays_home_though_the_patch_holds_that_as_binary(cli, tmp_path):
    agent = f"{HONEST}; seq 700000 > app/table.csv; echo ghp_{'a1B2' * 9} >> app/table.csv"
    run = cli.run("local", make_spike(tmp_path / "spike", allowed_paths=None), agent).json["run"]
    assert "GIT binary patch" in cli("diff", run).out
    assert cli("bundle", run, "-o", tmp_path / "fix.zip", "--json").error == "secret_in_patch"


@pytest.mark.slow
def test_a_hint_is_left_out_once_home_has_lost_the_secret_that_it_may_quote(cli, tmp_path):
    directory = make_spike(tmp_path / "spike", {".env": ENV})
    first = cli.run("local", directory, "true", "--send-secret", ".env").json["run"]
    run = cli("rerun", first, "--hint", f"Try {SECRET} there.", "--json").json["run"]
    assert "Try" in cli("report", run).out
    (cli.state / "content" / hashlib.sha256(ENV.encode()).hexdigest()).unlink()
    (directory / ".env").unlink()
    done = cli("report", run)
    assert done.code == 0 and SECRET not in done.out
