"""A reviewer with an empty state directory and a checkout of their own."""

import hashlib
import shlex

import pytest

from remote_spike.bundle import signature
from tests.support.cli import BUGGY, FIXED, HONEST, TEST, committed, contents, git, make_spike, write_files
from tests.support.review import forge, members, pack, send, staged_patch
from tests.support.ssh import make_key


def failure(done):
    assert done.code == 1, done
    assert done.json["verified"] is False
    return " ".join(f"{reason['code']}: {reason['detail']}" for reason in done.json["reasons"])


@pytest.fixture(scope="module")
def signed(shipped, tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for name in ("dev", "other"):
        make_key(folder / name)
        (folder / f"{name}.signers").write_text(f"{name}@example.com {(folder / f'{name}.pub').read_text()}")
    return shipped.bundle(folder / "signed.zip", "--sign", folder / "dev")


def test_a_ship_is_reproduced_on_the_base_and_nothing_is_left(cli, bundle, checkout):
    before = contents(checkout)
    done = cli("verify", bundle, cwd=checkout)
    assert done.code == 0, done
    assert done.out.index("python -m unittest tests.test_total") < done.out.index("1 test red")
    assert "the bundle is unsigned" in done.out
    assert "the sender's word alone: the clock" in done.out
    assert contents(checkout) == before
    assert contents(cli.state) == {}


def test_a_signed_ship_is_reproduced_on_the_patched_tree(cli, signed, checkout):
    write_files(checkout, {"app/total.py": FIXED, "NOTES.md": "", "tests/test_more.py": "raise SystemExit"})
    done = cli("verify", signed, checkout, "--allowed-signers", signed.with_name("dev.signers"), "--json")
    found = done.json
    assert (done.code, found["verified"], found["checkout"]) == (0, True, "patched")
    assert (found["signature"]["state"], found["signature"]["signer"]) == ("trusted", "dev@example.com")
    assert found["red_to_green"] == ["tests/test_total.py::TotalTest::test_oracle"]
    assert [gate["name"] for gate in found["on_trust"]] == ["clock", "host"]
    notes = {note["code"]: note["detail"] for note in found["notes"]}
    assert "tests/test_more.py" in notes["extra_witnesses"]
    assert "NOTES.md" in notes["extra_files"]


def test_a_signature_that_nobody_vouches_for_is_said_to_be_one(cli, signed, tmp_path):
    assert "could be anyone" in cli("verify", signed, tmp_path).out


def test_allowed_signers_refuses_a_stranger_and_no_signature(cli, signed, bundle, checkout):
    flags = ("--allowed-signers", signed.with_name("other.signers"), "--json")
    assert failure(cli("verify", signed, checkout, *flags)).startswith("wrong_signer")
    assert failure(cli("verify", bundle, checkout, *flags)).startswith("unsigned")


@pytest.mark.slow
def test_a_bare_public_key_will_do_for_the_allowed_signers(cli, signed, checkout):
    def verify(key):
        return cli("verify", signed, checkout, "--allowed-signers", signed.with_name(key), "--json")

    assert verify("dev.pub").json["signature"]["state"] == "trusted"
    assert failure(verify("other.pub")).startswith("wrong_signer")


def test_a_key_may_be_listed_for_git_first(signed):
    key, content = signed.with_name("dev"), b"statement"
    public, made = signed.with_name("dev.pub").read_bytes(), signature.sign(content, key, may_ask=False)
    for_git = b'# team\nsigns-commits namespaces="git" ' + public
    assert signature.check(content, made, for_git).state == "stranger"
    assert signature.check(content, made, for_git + b"signs-bundles " + public).signer == "signs-bundles"


def test_digests_made_to_fit_break_the_signature(cli, signed, checkout, tmp_path):
    forged = forge(signed, tmp_path / "forged.zip", verdict={"elapsed_seconds": 0})
    assert failure(cli("verify", forged, checkout, "--json")).startswith("bad_signature")


@pytest.mark.parametrize("name", ["patch.diff", "verdict.json", "manifest.json", "spike.md"])
def test_a_changed_byte_is_named(cli, bundle, checkout, tmp_path, name):
    found = members(bundle)
    changed = pack(tmp_path / "changed.zip", found | {name: b"X" + found[name][1:]})
    assert failure(cli("verify", changed, checkout, "--json")).startswith(f"digest_mismatch: {name}")


def test_every_file_that_is_not_the_seals_is_named(cli, bundle, checkout):
    write_files(checkout, {"app/other.py": "VALUE = 2\n", "app/total.py": FIXED + "# and more\n"})
    (checkout / "fixtures/oracle.json").unlink()
    (checkout / "app/__init__.py").chmod(0o755)
    why = failure(cli("verify", bundle, checkout, "--json"))
    assert "app/other.py differs" in why
    assert "app/total.py fits neither" in why
    assert "fixtures/oracle.json is missing" in why
    assert "app/__init__.py has another mode" in why


@pytest.mark.slow
def test_dependencies_that_came_with_the_checkout_are_not_borrowed(cli, bundle, checkout):
    write_files(checkout, {"node_modules/.bin/python": "", "tools/pyvenv.cfg": ""})
    assert cli("verify", bundle, checkout).code == 0
    git(checkout, "add", "-Af")
    why = failure(cli("verify", bundle, checkout, "--json"))
    assert "node_modules/.bin/python is not sealed" in why
    assert "tools/pyvenv.cfg is not sealed" in why


def test_the_rules_are_the_checkouts_own(cli, bundle, checkout, tmp_path):
    boast = forge(bundle, tmp_path / "boast.zip", verdict={"claim": "All bugs are fixed."})
    assert "disagree on the claim" in failure(cli("verify", boast, checkout, "--json"))
    make_spike(checkout, falsify_cmd="false")
    assert "HYPOTHESIS.md is not the bundle's" in failure(cli("verify", bundle, checkout, "--json"))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"app/total.py": BUGGY + "# fixed\n"}, "still_red: Still failing: tests/test_total.py"),
        ({"tests/test_total.py": TEST.replace("json.load(file)", "[]")}, "witness_changed: tests/test_total"),
        ({"fixtures/oracle.json": "[]\n"}, "witness_changed: fixtures/oracle.json"),
        ({"app/total.py": FIXED, "tests/test_more.py": "x = 1\n"}, "witness_changed: tests/test_more.py"),
        ({"app/total.py": FIXED, "app/__pycache__/x.pyc": "x\n"}, "bad_evidence: app/__pycache__/x.pyc"),
        ({"app/total.py": FIXED, "deploy.sh": "true\n"}, "out_of_scope: deploy.sh"),
        ({"app/total.py": "import os\nos._exit(0)\n"}, "tests_missing"),
        ({}, "no_change"),
    ],
)
def test_a_self_consistent_bundle_still_faces_the_gates(cli, bundle, checkout, tmp_path, files, cause):
    patch, changed = staged_patch(write_files(checkout, files))
    git(checkout, "reset", "-q", "--hard")
    forged = forge(bundle, tmp_path / "forged.zip", patch=patch, verdict={"changed": changed})
    assert cause in failure(cli("verify", forged, checkout, "--json"))


@pytest.mark.slow
def test_a_change_that_the_verdict_leaves_out_is_named(cli, bundle, checkout, tmp_path):
    patch, _ = staged_patch(write_files(checkout, {"app/total.py": FIXED, "app/other.py": "VALUE = 2\n"}))
    git(checkout, "reset", "-q", "--hard")
    why = failure(cli("verify", forge(bundle, tmp_path / "forged.zip", patch=patch), checkout, "--json"))
    assert why.startswith("inconsistent")
    assert why.endswith("app/other.py")


@pytest.mark.slow
def test_a_base_that_is_already_green_proves_nothing(cli, bundle, checkout, tmp_path):
    def fixed_base(manifest):
        entry = next(entry for entry in manifest["files"] if entry[0] == "app/total.py")
        entry[2:] = len(FIXED), hashlib.sha256(FIXED.encode()).hexdigest()

    patch, changed = staged_patch(write_files(checkout, {"app/other.py": "VALUE = 2\n"}))
    write_files(checkout, {"app/total.py": FIXED})
    forged = forge(bundle, tmp_path / "f.zip", patch=patch, verdict={"changed": changed}, manifest=fixed_base)
    assert failure(cli("verify", forged, checkout, "--json")).startswith("baseline_green")


@pytest.mark.slow
@pytest.mark.parametrize("as_secret", [False, True])
def test_a_failing_test_cannot_be_left_out_of_the_seal(cli, tmp_path, as_secret):
    sent = send(make_spike(tmp_path / "spike", falsify_cmd="python -m unittest"), HONEST)
    write_files(sent.directory, {"tests/test_hard.py": TEST.replace("[1, 2]", "[]")})
    hidden = {"sent_secrets": ["tests/test_hard.py"] * as_secret}
    forged = forge(sent.bundle(tmp_path / "fix.zip"), tmp_path / "f.zip", manifest=lambda m: m.update(hidden))
    why = failure(cli("verify", forged, sent.directory, "--json"))
    assert why.startswith("still_red: With your files that the seal lacks (tests/test_hard.py)")


@pytest.mark.slow
def test_a_kill_is_never_verified_even_if_it_is_relabelled(cli, tmp_path):
    sent = send(make_spike(tmp_path / "spike"), f"{HONEST}; echo '#' >> app/other.py", expect="kill")
    file = sent.bundle(tmp_path / "kill.zip")
    assert "records a kill: out_of_scope" in failure(cli("verify", file, sent.directory, "--json"))
    ship = {"verdict": "ship", "status": "pass", "reasons": [], "gates": []}
    done = cli("verify", forge(file, tmp_path / "ship.zip", verdict=ship), sent.directory, "--json")
    assert failure(done) == "out_of_scope: app/other.py"
    assert "About to run" not in done.err


@pytest.mark.slow
def test_every_kind_of_change_verifies_from_either_side(cli, tmp_path):
    files = {"app/old.py": "", "app/logo.bin": b"\0\1" * 40, "app/crlf.txt": b"a\r\nb", "app/swap": "x"}
    edits = (
        "rm app/old.py app/swap; mkdir app/swap; echo y > app/swap/in; printf '\\0\\2' > app/logo.bin",
        "printf 'a\\r\\nc' > app/crlf.txt; chmod +x app/other.py; ln -s total.py app/link",
        f"echo z > {shlex.quote('app/a b é.txt')}",
    )
    sent = send(make_spike(tmp_path / "spike", files, allowed_paths="app/"), "; ".join((HONEST, *edits)))
    file = sent.bundle(tmp_path / "fix.zip")
    assert cli("verify", file, sent.directory, "--json").json["checkout"] == "base"
    assert sent("apply").code == 0
    done = cli("verify", file, sent.directory, "--json")
    assert (done.code, done.json["checkout"]) == (0, "patched"), done
    (sent.directory / "app/link").unlink()
    assert failure(cli("verify", file, sent.directory, "--json")) == "tree_differs: app/link is missing"


@pytest.mark.slow
def test_large_files_are_committed_after_gc_and_verify_from_either_side(cli, tmp_path):
    lines, blob = "".join(f"line {number:09}\n" for number in range(300_000)), bytes(33 * 2**20)
    files = {"app/long.txt": lines, "app/huge.bin": blob}
    directory = committed(make_spike(tmp_path / "spike", files, allowed_paths="app/"))
    edits = "sed -i '2d;299999s/line/edit/' app/long.txt; echo >> app/huge.bin; seq 1500000 > app/new.txt"
    sent = send(directory, f"{HONEST}; {edits}")
    assert "+edit 000299998\n line 000299999\n" in sent("diff").out
    file = sent.bundle(tmp_path / "fix.zip")
    assert cli("verify", file, directory, "--json").json["checkout"] == "base"
    assert sent.cli("gc", "--older-than", "0").code == sent("apply", "--branch", "fix").code == 0
    assert not git(directory, "status", "--porcelain")
    assert (directory / "app/huge.bin").read_bytes() == blob + b"\n"
    done = cli("verify", file, directory, "--json")
    assert (done.code, done.json["checkout"]) == (0, "patched"), done
