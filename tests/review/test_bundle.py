"""What a bundle holds, and what is refused as one."""

import hashlib
import json
import os
import shutil
import subprocess
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remote_spike.bundle import contents as bundles
from remote_spike.model.errors import SpikeError
from remote_spike.model.limits import Limits
from tests.support.cli import contents, make_spike
from tests.support.review import forge, members, pack

ANY_DIGEST = "0" * 64


def opened(file):
    found = bundles.read(file, Limits())
    bundles.altered(found)
    return bundles.parse(found, Limits())


def test_the_statement_binds_every_part(bundle, shipped):
    found = members(bundle)
    statement = json.loads(found.pop("statement.json"))
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    digests = {name: {"sha256": hashlib.sha256(content).hexdigest()} for name, content in found.items()}
    assert {subject["name"]: subject["digest"] for subject in statement["subject"]} == digests
    assert json.loads(found["verdict.json"]) == shipped.verdict
    assert found["spike.md"] == (shipped.directory / "HYPOTHESIS.md").read_bytes()


def test_a_run_is_bundled_alike_after_its_sealed_content_is_freed(cli, bundle, shipped, tmp_path):
    shutil.copytree(shipped.cli.state / "runs", cli.state / "runs")
    done = cli("bundle", shipped.verdict["run"], "-o", tmp_path / "again.zip", "--json")
    assert done.json["digest"] == "sha256:" + hashlib.sha256(bundle.read_bytes()).hexdigest()


def test_a_locked_key_is_an_error_and_no_wait(shipped, tmp_path):
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", "locked", "-f", tmp_path / "key"], check=True
    )
    done = shipped("bundle", "-o", tmp_path / "fix.zip", "--sign", tmp_path / "key", "--json")
    assert done.error == "signing_failed"
    assert not (tmp_path / "fix.zip").exists()


@pytest.mark.slow
def test_a_run_with_no_verdict_has_no_bundle_or_report(cli, tmp_path):
    directory = make_spike(tmp_path / "spike")
    assert cli("seal", directory).code == 0
    for command in (("bundle", "-o", tmp_path / "fix.zip"), ("report",)):
        done = cli(*command, "--json", cwd=directory)
        assert (done.code, done.json["error"]["code"]) == (4, "no_verdict")


def test_a_refused_bundle_writes_nothing(cli, bundle, checkout, tmp_path):
    escaping = pack(tmp_path / "escaping.zip", members(bundle) | {"../escaped": b"x"})
    bomb = pack(tmp_path / "bomb.zip", members(bundle) | {"spike.md": bytes(2**24)})
    patch = b"diff --git a/../escaped b/../escaped\nnew file mode 100644\n--- /dev/null\n+++ b/../escaped\n"
    outside = forge(bundle, tmp_path / "outside.zip", patch=patch + b"@@ -0,0 +1 @@\n+x\n")
    before = contents(tmp_path)
    assert cli("verify", escaping, "--json", cwd=checkout).error == "bad_bundle"
    assert cli("verify", bomb, "--json", cwd=checkout).error == "bundle_too_big"
    assert cli("verify", outside, "--json", cwd=checkout).codes == ["bad_patch"]
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "entries",
    [
        [["../escaped", "file", 1, ANY_DIGEST]],
        [["/etc/passwd", "file", 1, ANY_DIGEST]],
        [[".git/config", "file", 1, ANY_DIGEST]],
        [["nul\0", "file", 1, ANY_DIGEST]],
        [["x", "file", 1, "../../escaped"]],
        [["x", "file", -1, ANY_DIGEST]],
        [["x", "file", 2**50, ANY_DIGEST]],
        [["x", "special", 1, ANY_DIGEST]],
        [["x", "file", 1, ANY_DIGEST]] * 2,
        [["app", "link", 1, ANY_DIGEST]],
        [["APP", "link", 1, ANY_DIGEST]],
        [["x"]],
    ],
)
def test_a_manifest_is_checked_before_it_is_used(bundle, tmp_path, entries):
    with pytest.raises(SpikeError, match=r"manifest\.json|sealed tree is over"):
        opened(forge(bundle, tmp_path / "f.zip", manifest=lambda found: found["files"].extend(entries)))


@pytest.mark.parametrize("name", ["statement.json", "verdict.json", "manifest.json"])
@pytest.mark.parametrize("content", [b"", b"[]", b"{}", b'{"format": "1"}', b"\xff", b"[" * 100_000], ids=len)
def test_a_malformed_document_is_named(bundle, tmp_path, name, content):
    with pytest.raises(SpikeError, match=name):
        opened(pack(tmp_path / "f.zip", members(bundle) | {name: content}))


def test_other_things_that_are_no_bundle(bundle, tmp_path):
    with zipfile.ZipFile(tmp_path / "bzip2.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("patch.diff", b"")
    (tmp_path / "huge.zip").touch()
    os.truncate(tmp_path / "huge.zip", 2**34)
    refusals = {
        tmp_path / "absent.zip": "cannot be read",
        tmp_path / "bzip2.zip": "does not belong",
        tmp_path / "huge.zip": "larger than 100 MB",
        pack(tmp_path / "empty.zip", {}): "lacks verdict.json",
        pack(tmp_path / "many.zip", dict.fromkeys(map(str, range(2_000)), b"")): "not a bundle",
        forge(bundle, tmp_path / "newer.zip", verdict={"format": 2}): "Upgrade",
        forge(bundle, tmp_path / "up.zip", verdict={"changed": ["../x"]}): "outside the tree",
        forge(bundle, tmp_path / "binary.zip", patch=b"GIT binary patch\nliteral 9999999999\n"): "unpacks to",
    }
    for file, why in refusals.items():
        with pytest.raises(SpikeError, match=why):
            opened(file)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_damage_to_the_file_is_refused_or_changes_nothing(bundle, data):
    content, damaged = bytearray(bundle.read_bytes()), bundle.with_name("damaged.zip")
    content[-data.draw(st.integers(1, len(content)))] ^= data.draw(st.integers(1, 255))
    damaged.write_bytes(content)
    try:
        found = bundles.read(damaged, Limits())
    except SpikeError as error:
        assert error.code in ("bad_bundle", "bundle_too_big")
    else:
        assert {name: b"".join(pieces) for name, pieces in found.items()} == members(bundle)
