import pytest

from remote_spike.judge.sorting import reasons, sort
from remote_spike.portable import scope
from remote_spike.witnesses.discover import Witnesses
from tests.support.trees import Sealed

FILES = {
    "pyproject.toml": '[project]\nname = "a_b"\nversion = "1.0"\ndependencies = ["x"]\n# end\n',
    "setup.cfg": "[metadata]\nversion = 1.0\n[options]\ninstall_requires = x\n# end\n",
    "package.json": '{"name": "a", "version": "1.0", "dependencies": {"x": "1"}, '
    '"exports": {"node": "a", "default": "b"}, "scripts": {"test": "jest"}}',
    "Cargo.toml": '[package]\nname = "a"\nversion = "1.0"\n[dependencies]\nx = "1"\n# end\n',
    "uv.lock": '[[package]]\nname = "a-b"\nversion = "1.0"\n\n[[package]]\nname = "x"\nversion = "1.0"\n',
    "tests/app/package.json": '{"version": "1.0"}',
}


def details(edits, **keys):
    tree = Sealed(FILES, **keys)
    found = sort(tree.changes(edits), Witnesses(tree.seal, tree.read), tree.read)
    assert len(found.patch + found.rejected) == len(edits)
    return [f"{reason.code} {reason.detail}" for reason in reasons(found)]


@pytest.mark.parametrize(
    ("name", "old", "new", "kind"),
    [
        *((name, "1.0", "1.1", "ordinary") for name in list(FILES)[:4]),
        ("pyproject.toml", "# end", '[project.urls]\nHome = "h"', "ordinary"),
        ("pyproject.toml", "# end", "# another comment", "ordinary"),
        ("pyproject.toml", '["x"]', '["x", "y"]', "dependencies"),
        ("pyproject.toml", "# end", '[tool.pytest.ini_options]\naddopts = "--co"', "witness"),
        ("pyproject.toml", "# end", "[tool.pytest.ini_options]", "witness"),
        ("pyproject.toml", "# end", '[project.entry-points.pytest11]\na = "a"', "witness"),
        ("pyproject.toml", "# end", '[build-system]\nbuild-backend = "a"', "witness"),
        ("pyproject.toml", "# end", "never_heard_of = 1", "witness"),
        ("pyproject.toml", "# end", "[", "witness"),
        ("setup.cfg", "= x", "= y", "dependencies"),
        ("setup.cfg", "# end", "[tool:pytest]\naddopts = --co", "witness"),
        ("setup.cfg", "1.0", "1.1\f[tool:pytest]\faddopts = --co", "witness"),
        ("package.json", ", ", ",\r\n  ", "ordinary"),
        ("package.json", '"x": "1"', '"x": "2"', "dependencies"),
        ("package.json", '"jest"', '"true"', "witness"),
        ("package.json", '"node": "a", "default": "b"', '"default": "b", "node": "a"', "witness"),
        ("Cargo.toml", "# end", "[target.'cfg(unix)'.dependencies]\ny = '1'", "dependencies"),
        ("Cargo.toml", "# end", "[lib]\nharness = false", "witness"),
        ("Cargo.toml", '"1.0"', '"1.1"\nbuild = "a.rs"', "witness"),
        ("tests/app/package.json", "1.0", "1.1", "witness"),
    ],
)
def test_a_manifest_is_judged_by_the_keys_that_changed(name, old, new, kind):
    edit = {name: FILES[name].replace(old, new)}
    by_default, when_named = details(edit), details(edit, allowed_paths=(name,))
    assert (bool(by_default), bool(when_named)) == (kind != "ordinary", kind == "witness")
    assert all(detail.startswith(f"witness_changed {name}") for detail in by_default)


def test_the_reason_names_the_key_and_a_stated_scope_binds():
    assert details({"package.json": FILES["package.json"].replace("jest", "true")}) == [
        "witness_changed package.json: scripts.test changed"
    ]
    bump = {"Cargo.toml": FILES["Cargo.toml"].replace("1.0", "1.1")}
    assert details(bump, allowed_paths=("src",)) == ["out_of_scope Cargo.toml"]


@pytest.mark.parametrize(("count", "expected"), [(1, []), (2, ["lockfile_changed uv.lock"])])
def test_a_lockfile_may_repeat_the_new_version_and_nothing_else(count, expected):
    edits = {name: FILES[name].replace("1.0", "1.1", count) for name in ("pyproject.toml", "uv.lock")}
    assert details(edits) == expected


def test_without_parsers_a_manifest_is_neither_passed_nor_blamed():
    tree = Sealed(FILES)
    found = scope.sort(
        tree.changes({"package.json": "{}"}), Witnesses(tree.seal, tree.read).rules, tree.read, {}
    )
    assert (found.breaches, [change.path for change in found.patch]) == ((), ["package.json"])
