"""Runs to review, and bundles altered as a careless or a careful forger would."""

import hashlib
import json
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.cli import Cli, git


@dataclass
class Sent:
    """A finished run on its sender's machine."""

    cli: Cli
    directory: Path
    verdict: dict

    def __call__(self, command, *args):
        return self.cli(command, self.verdict["run"], *args)

    def bundle(self, file, *flags):
        done = self("bundle", "-o", file, *flags)
        assert done.code == 0, done
        return file

    def report(self, form):
        done = self("report", "--format", form)
        assert done.code == 0, done
        return done.out

    def checkout(self, place):
        return Path(shutil.copytree(self.directory, place, symlinks=True))


def send(directory, agent, *flags, expect="ship", state=None):
    cli = Cli(state or directory.parent / "sender")
    done = cli.run("local", directory, agent, *flags)
    assert done.json.get("verdict") == expect, done
    return Sent(cli, directory, done.json)


def members(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def pack(file, contents):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return file


def forge(source, file, *, patch=None, verdict=(), manifest=None):
    """A bundle whose digests all agree. `manifest` edits the parsed manifest in place."""
    found = members(source)
    said, listed, statement = (json.loads(found[f"{n}.json"]) for n in ("verdict", "manifest", "statement"))
    if patch is not None:
        found["patch.diff"] = patch
        said["patch"] = "sha256:" + hashlib.sha256(patch).hexdigest()
    said.update(verdict)
    if manifest:
        manifest(listed)
    found |= {"verdict.json": json.dumps(said).encode(), "manifest.json": json.dumps(listed).encode()}
    for subject in statement["subject"]:
        subject["digest"]["sha256"] = hashlib.sha256(found[subject["name"]]).hexdigest()
    statement["predicate"] |= {key: said[key] for key in ("run", "verdict", "seal", "claim")}
    return pack(file, found | {"statement.json": json.dumps(statement).encode()})


def staged_patch(repository):
    """Every change in a repository as a patch, and the paths that it touches."""
    git(repository, "add", "-Af")
    return git(repository, "diff", "--cached").encode(), git(
        repository, "diff", "--cached", "--name-only"
    ).split()
