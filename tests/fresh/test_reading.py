"""Which changes are to dependencies, which of them draw a warning, and what in index settings is a login."""

import hashlib

import pytest

from remote_spike.fresh.indexes import Indexes
from remote_spike.fresh.packages import installed
from remote_spike.gaming import packages
from remote_spike.model.seal import Seal
from remote_spike.model.spike import Spike
from remote_spike.portable.changes import Change, Entry
from remote_spike.witnesses import dependencies
from remote_spike.witnesses.discover import Witnesses
from tests.support.cli import write_files

CONTENT = {}
PYPROJECT = '[project]\nname = "app"\nversion = "1"\ndependencies = [\n  "units<2",\n]\n'
PACKAGE = '{\n"version": "1.0.0",\n"dependencies": {\n"units": "^1"\n}\n}\n'
LOCK = '{\n"resolved": "https://usual.test/units-1.tgz",\n"funding": {"url": "https://a.test"}\n}\n'
SETUP = 'setup(\n    version="1",\n    install_requires=["units<2"],\n    zip_safe=False,\n)\n'
MODULE = "module m\n\ngo 1.19\n\nrequire (\n\ta.test/units v1.0.0 // indirect\n)\n"


def read(entry):
    return CONTENT[entry.digest]


def edit(path, text, old, new):
    def entry(content):
        CONTENT[digest := hashlib.sha256(content).hexdigest()] = content
        return Entry(path, "file", len(content), digest)

    assert old in text
    return Change(path, entry(text.encode()), entry(text.replace(old, new).encode()))


def is_upgrade(change, allowed=None):
    spike = Spike("c", "false", "id", allowed_paths=(change.path,) if allowed is None else allowed)
    rules = Witnesses(Seal(spike, "HYPOTHESIS.md", (change.before,)), read).rules
    return bool(dependencies.changed([change], rules, read))


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "expected"),
    [
        ("pyproject.toml", PYPROJECT, "<2", ">=2", True),
        ("pyproject.toml", PYPROJECT, '"1"', '"2"', False),
        ("package.json", PACKAGE, "^1", "^2", True),
        ("package.json", PACKAGE, "1.0.0", "1.0.1", False),
        ("package-lock.json", LOCK, "units-1", "units-2", True),
        ("requirements.txt", "units==1\n", "1", "2", True),
        ("requirements/test.txt", "units==1\r\n", "1", "2", True),
        ("dev-requirements.txt", "units==1\n", "\n", "  # pinned\n\n# why\n", False),
        ("tests/requirements.txt", "units==1\n", "1", "2", True),
        ("setup.py", SETUP, "<2", ">=2", True),
        ("setup.py", SETUP, '"1"', '"2"', False),
        ("go.mod", MODULE, "v1.0.0", "v1.2.0", True),
        ("go.mod", MODULE, " // indirect", "", False),
        ("Gemfile", "gem 'units', '1'\n", "'1'", "'2'", True),
        ("notes.txt", "units==1\n", "1", "2", False),
    ],
)
def test_only_a_change_to_what_is_installed_is_an_upgrade(path, text, old, new, expected):
    assert is_upgrade(edit(path, text, old, new)) == expected


def test_allowed_paths_must_cover_the_file():
    change = edit("requirements/test.txt", "units==1\n", "1", "2")
    assert is_upgrade(change, ("requirements/",)) and not is_upgrade(change, ())


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "line"),
    [
        ("pyproject.toml", PYPROJECT, "<2", ">=2", None),
        ("pyproject.toml", PYPROJECT, '<2",', '>=2",\n  "Extra_Thing",', 6),
        ("pyproject.toml", PYPROJECT, "<2", " @ git+https://other.test/units", 5),
        ("requirements.txt", "units==1\n", "1", "2  # as extra-thing needs", None),
        ("requirements.txt", "units==1\n", "units==1", "--extra-index-url $MINE\nunits==2", 1),
        ("requirements.txt", "units==1\n", "units==1", "./vendor/units", 1),
        ("requirements.txt", "units==1\n", "units==1", "units==2\n-r more.txt", 2),
        ("package.json", PACKAGE.replace("1.0.0", "digits"), '"^1"', '"^2",\n"digits": "1"', 5),
        ("package.json", PACKAGE, "^1", "^2", None),
        ("package.json", PACKAGE, "^1", "someone/units#main", 4),
        ("package.json", PACKAGE, "^1", "npm:other@1", 4),
        ("package.json", PACKAGE, '"^1"', '"^2",\n"@scope/new": "1"', 5),
        ("package-lock.json", LOCK, "units-1", "units-2", None),
        ("package-lock.json", LOCK, "a.test", "b.test", None),
        ("package-lock.json", LOCK, "usual.test", "other.test", 2),
        ("go.mod", MODULE, "go 1.19", "go 1.19\nreplace a.test/units => ./mine", 4),
    ],
)
def test_a_package_of_the_patchs_own_choosing_is_pointed_at(path, text, old, new, line):
    installed = {name: ["1"] for name in ("units", "extra_thing", "@scope/new", "digits")}
    found = packages.warnings([edit(path, text, old, new)], {"units": ["1"]}, installed, read)
    assert [(each.code, each.line) for each in found] == ([("new_dependency", line)] if line else [])


def test_packages_are_found_wherever_an_installer_puts_them(tmp_path):
    made = {
        "deps/units-2.0.dist-info/METADATA": "",
        "deps/tools/_vendor/inner-1.0.dist-info/METADATA": "",
        "node_modules/.pnpm/left@3.0.0/node_modules/left/package.json": '{"version": "3.0.0"}',
        "vendor/mine/package.json": '{"version": "0.1.0"}',
    }
    write_files(tmp_path, made)
    (tmp_path / "node_modules/mine").symlink_to("../vendor/mine")
    found = installed([tmp_path / "deps", tmp_path / "node_modules"])
    assert found == {"units": ["2.0"], "left": ["3.0.0"], "mine": ["0.1.0"]}


def test_a_clients_key_is_a_login(tmp_path, monkeypatch):
    settings = f"[global]\ncert = {tmp_path}/ca.pem\nclient-cert = {tmp_path}/me.pem\n"
    write_files(tmp_path, {".pip/pip.conf": settings, "ca.pem": "", "me.pem": ""})
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path)})
    shown = [[path.name for path in Indexes().paths(logins=logins)] for logins in (True, False)]
    assert shown == [["ca.pem", "me.pem"], ["ca.pem"]]


SETTINGS = {
    ".config/pip/pip.conf": "[global]\nindex-url = https://me:SECRET%40one@index.test/simple\n",
    ".npmrc": "registry=https://index.test/\n//index.test/:_authToken=SECRET-two\n",
    ".cargo/config.toml": '[registries.ours]\nindex = "https://index.test"\ntoken = "SECRET-three"\n',
    ".cargo/credentials.toml": '[registry]\ntoken = "SECRET-four"\n',
    ".bundle/config": 'BUNDLE_INDEX__TEST: "me:SECRET-five"\nBUNDLE_MIRROR__ALL: "https://index.test"\n',
    ".m2/settings.xml": "<url>https://index.test</url><password>SECRET-six</password>",
    ".netrc": "machine index.test login me password SECRET-seven\nmachine bank.test login me password BANK\n",
}


def test_logins_can_be_taken_out_of_index_settings(tmp_path, monkeypatch):
    variables = {"HOME": str(write_files(tmp_path / "user", SETTINGS)), "UV_INDEX_X_PASSWORD": "SECRET-eight"}
    monkeypatch.setattr(
        "os.environ", {**variables, "GOPROXY": "https://SECRET-nine@index.test", "KEY": "BANK"}
    )
    indexes = Indexes()

    def given(logins):
        indexes.write(home := tmp_path / "fresh", logins=logins)
        texts = [path.read_text() for path in home.rglob("*") if path.is_file()]
        return [*texts, *indexes.environment(logins=logins).values()]

    assert "".join(given(True)).count("SECRET") == 9 and "BANK" not in "".join(given(True))
    assert all("index.test" in text and "SECRET" not in text for text in given(False))
    assert len(given(False)) == 6
    assert len({each.replace("%40", "@") for each in indexes.logins if each.startswith("SECRET")}) == 9
