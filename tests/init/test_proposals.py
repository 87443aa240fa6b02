"""What `init` proposes, for checkouts whose installed packages are only their metadata."""

import json

import pytest

from remote_spike.ecosystems.proposal import Proposal
from remote_spike.ecosystems.python.setup import MAKE_VENV, PIP
from remote_spike.ecosystems.setup import script
from remote_spike.formats import spike_file
from remote_spike.init import proposing
from remote_spike.model import debug
from remote_spike.model.spike import Spike
from tests.support.cli import commit_all, write_files

BUILT = '[build-system]\n[project]\nname = "app"\n'
BUN_INSTALL = "npx --yes --package bun@1.5.0 bun install"
VERSIONS = {
    "mvn": "Apache Maven 3.8.7",
    "node": "v22.3.0",
    "go": "go version go1.22.4",
    "cargo": "cargo 1.80.1",
    "cmake": "version 3.28.3",
}
VERSIONS |= {"ruby": "ruby 3.2.2", "redis-server": "v=7.0.1", "bun": "1.5.0"}


@pytest.fixture
def propose(tmp_path, monkeypatch):
    """Home has the toolchains in VERSIONS, and no Python packages but those in a project's own files."""
    monkeypatch.setattr(proposing, "ask", lambda _, words: VERSIONS.get(words[0], ""))
    for name in ("VIRTUAL_ENV", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)

    def run(command, files, folder=""):
        files = {name: text.replace("$TOP", str(tmp_path)) for name, text in files.items()}
        return proposing.propose(write_files(tmp_path, files) / folder, Spike("", command, ""))

    return run


def package(name, version, *requires, plugin=False, origin=None):
    folder = f".venv/lib/python3.11/site-packages/{name.replace('-', '_')}-{version}.dist-info"
    lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {need}" for need in requires)]
    return {
        ".venv/pyvenv.cfg": "version = 3.11.2\n",
        f"{folder}/METADATA": "\n".join(lines),
        f"{folder}/RECORD": f"{name.replace('-', '_')}/__init__.py,,\n",
        f"{folder}/entry_points.txt": "[pytest11]\nx = x\n" * plugin,
        f"{folder}/direct_url.json": json.dumps(origin or {}),
    }


def editable(place=""):
    return {"url": f"file://$TOP/{place}", "dir_info": {"editable": True}}


def pip_words(proposal):
    assert proposal.setup[0] == MAKE_VENV
    return proposal.setup[1].removeprefix(f"{PIP} ")


PYTEST = package("pytest", "8.1.0", "pluggy<2", "colorama; sys_platform == 'win32'") | package(
    "pluggy", "1.5"
)
SETUP_PY = """
import os
os.mkdir("it-ran")
TESTS = ["mock"]
extras = {"docs": ["sphinx"]}
extras["testing"] = TESTS + ["pytest"]
setup(name="app", extras_require=extras)
"""
GROUPS = '[dependency-groups]\nbase = ["six"]\ntests = [{include-group = "base"}, "pytest>7"]\ndev = ["ruff"]'


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"requirements.txt": "", "requirements-docs.txt": ""}, "-r requirements.txt pytest"),
        ({"pyproject.toml": '[project]\ndependencies = ["six>=1"]'}, "pytest 'six>=1'"),
        ({"pyproject.toml": f'{BUILT}optional-dependencies.test = ["pytest"]'}, "-e '.[test]'"),
        ({"pyproject.toml": BUILT + GROUPS}, "-e . 'pytest>7' six"),
        ({"setup.py": SETUP_PY}, "-e '.[testing]'"),
        ({"setup.py": "", "setup.cfg": "[options.extras_require]\ntests =\n  mock"}, "-e '.[tests]' pytest"),
        ({"pyproject.toml": BUILT, "requirements/dev.txt": "App==0.1\nsix==1.0"}, "-e . pytest six==1.0"),
        ({"pytest.ini": "[pytest]\naddopts = --cov=app -n 2"}, "pytest pytest-cov pytest-xdist"),
        ({"tox.ini": "[pytest]\nasyncio_mode = auto\n[other]\ntimeout = 3"}, "pytest pytest-asyncio"),
        ({"pyproject.toml": "project = 3 [", "setup.cfg": "]", "setup.py": "def ("}, "-e . pytest"),
        ({"pyproject.toml": BUILT, "uv.lock": "", ".gitignore": "uv.lock"}, "-e . pytest"),
    ],
)
def test_without_an_environment_what_the_project_declares(propose, tmp_path, files, words):
    assert pip_words(propose("python -m pytest", {"app.py": "", **files})) == words
    assert not (tmp_path / "it-ran").exists()


def test_what_cannot_be_read_is_logged_and_what_is_no_requirement_is_not(propose, monkeypatch):
    errors = []
    monkeypatch.setattr(debug, "log_swallowed", lambda error, **_: errors.append(type(error).__name__))
    listed = "# a\n\n-e .\n./b\ngit+https://corp.example/c\nsix = 1"
    propose(
        "pytest", {"pyproject.toml": "[", "setup.cfg": "]", "setup.py": "def (", "requirements.txt": listed}
    )
    unread = sorted(name for name in errors if name != "FileNotFoundError")
    assert unread == ["InvalidRequirement", "MissingSectionHeaderError", "SyntaxError", "TOMLDecodeError"]


def grouped(*needs):
    return f"[dependency-groups]\ntest = {json.dumps(needs)}\n"


TEST_EXTRA = f'{BUILT}optional-dependencies.test = ["pytest"]\n'


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, "pytest"),
        ({"requirements.txt": "PyTest>=7"}, "-r requirements.txt"),
        ({"requirements.txt": "pytest; python_version < '3'"}, "-r requirements.txt pytest"),
        ({"requirements.txt": "a_b\npytest", "pyproject.toml": grouped("A.B")}, "-r requirements.txt"),
        ({"pyproject.toml": grouped("PyTest", "a_b>1", "A-B[x]<3")}, "'a_b[x]<3,>1' PyTest"),
        ({"pyproject.toml": TEST_EXTRA + grouped("pytest", "App[test]")}, "-e '.[test]'"),
        ({"pyproject.toml": TEST_EXTRA + grouped("app[Test]")}, "-e '.[Test]'"),
        ({"tox.ini": "[pytest]\naddopts = --cov\nrequired_plugins = Pytest_Cov"}, "pytest pytest-cov"),
        (
            {"pyproject.toml": grouped("PyTest"), "test_a.py": "import pytest", **PYTEST},
            "pluggy==1.5 pytest==8.1.0",
        ),
        (
            {"pyproject.toml": BUILT, "test_a.py": "import new, old", **PYTEST}
            | package("new", "2", origin=editable())
            | package("old", "1", origin=editable()),
            "--no-deps -e . pluggy==1.5 pytest==8.1.0",
        ),
    ],
)
def test_no_package_is_named_twice(propose, files, words):
    assert pip_words(propose("pytest a.py && python -m pytest", {"app.py": "", **files})) == words


def test_an_extra_and_a_group_of_one_name_are_one_group_to_pdm(propose):
    files = {"pyproject.toml": TEST_EXTRA + grouped("mock"), "pdm.lock": ""}
    assert propose("pytest", files).setup[-1] == "pdm sync --group=test"


@pytest.mark.parametrize(
    ("lockfile", "step"),
    [
        ("uv.lock", '"$SPIKE_SCRATCH/uv" sync --frozen --group=tests'),
        ("poetry.lock", "poetry install --no-interaction --with=tests"),
        ("pdm.lock", "pdm sync --group=tests"),
    ],
)
def test_without_an_environment_a_lockfile_goes_to_its_manager(propose, lockfile, step):
    assert step in propose("pytest", {"pyproject.toml": BUILT + GROUPS, lockfile: ""}).setup


def test_the_users_versions_without_the_tools_of_the_desk(propose):
    files = {
        "pyproject.toml": BUILT,
        "test_app.py": "import mypy",
        **PYTEST,
        **package("app", "2", "six", "appnope; sys_platform == 'darwin'", origin=editable()),
        **package("six", "1.15.0"),
        **package("pytest-mock", "3.1", plugin=True),
        **package("psycopg", "3.0+local"),
        **package("mypy", "1.0"),
        **package("pip", "24"),
        **package("furo", "1", "sphinx"),
        **package("sphinx", "7", "babel"),
        **package("babel", "2"),
    }
    words = "-e . mypy==1.0 pluggy==1.5 psycopg==3.0 pytest==8.1.0 pytest-mock==3.1 six==1.15.0"
    assert propose("pytest", files) == Proposal(setup=[MAKE_VENV, f"{PIP} {words}"])


def test_never_another_release_of_the_project(propose):
    files = {"pyproject.toml": BUILT.replace("app", "pluggy"), "src/pluggy/__init__.py": "", **PYTEST}
    proposal = propose("pytest", files)
    assert (pip_words(proposal), proposal.test_env) == ("--no-deps -e . pytest==8.1.0", ["PYTHONPATH=src"])


def test_no_address_of_the_users_is_written(propose):
    origin = {"url": "https://me:hunter2@git.corp.example/inner.git", "vcs_info": {}}
    group = '[dependency-groups]\ntest = ["other @ https://git.corp.example/other.zip"]'
    files = {"app.py": "import inner", "pyproject.toml": group}
    for environment in ({}, PYTEST | package("inner", "1", origin=origin)):
        proposal = propose("pytest", files | environment)
        assert "corp.example" not in repr(proposal)
    assert "inner" not in script(proposal.setup) and "inner came from a URL" in proposal.notes[0]


def test_a_project_with_an_index_of_its_own_is_not_fetched_by_name(propose):
    files = {"app.py": "", "requirements.txt": "-i https://corp.example/simple\ninner", **PYTEST}
    assert pip_words(propose("pytest", files | package("inner", "1"))) == "-r requirements.txt pytest"


def test_generated_modules_are_sent_and_other_ignored_ones_are_not(propose):
    ignored = {"_version.py": "", "api_pb2.py": "# Generated by protoc", "local_settings.py": "KEY = 1"}
    files = {f"app/{name}": text for name, text in {"__init__.py": "", **ignored}.items()}
    proposal = propose("pytest", {**files, ".gitignore": "\n".join(ignored)})
    assert proposal.include_paths == ["app/_version.py", "app/api_pb2.py"]


def test_compiled_translations_and_a_develop_installs_metadata_are_sent(propose):
    files = {"app.py": "", "fr/a.po": "", "fr/a.mo": "", "app.egg-info/PKG-INFO": "Name: app\nVersion: 1"}
    files |= {".gitignore": "*.mo\n*.egg-info", ".venv/lib/python3.11/site-packages/app.egg-link": "$TOP\n."}
    proposal = propose("pytest", files | PYTEST)
    assert proposal.include_paths == ["*.mo", "app.egg-info/"]
    assert pip_words(proposal).startswith("-e . ")


def test_an_extension_is_built_with_what_home_has(propose):
    files = {"app/__init__.py": "", "app/_fast.c": "", "app/_fast.abi3.so": "", ".gitignore": "*.so"}
    files |= {"setup.py": "setup(ext_modules=[Extension('app._fast', ['app/_fast.c'])])", **PYTEST}
    assert propose("pytest", files).build[0].startswith("cc -shared")
    proposal = propose("pytest", package("setuptools", "70"))
    assert "build_ext --inplace" in proposal.build[0] and "setuptools==70" in pip_words(proposal)


@pytest.mark.parametrize(
    ("command", "settings", "lifted"),
    [
        ("pytest a.py", "[pytest]\naddopts = --cov=app --cov-fail-under=99", True),
        ("pytest --cov a.py", "[coverage:report]\nfail_under = 99", True),
        ("pytest a.py", "[coverage:report]\nfail_under = 99", False),
        ("pytest --cov --cov-fail-under=99", "", False),
    ],
)
def test_a_coverage_floor(propose, command, settings, lifted):
    found = propose(command, {"a.py": "", "tox.ini": settings}).test_env
    assert found == ["PYTEST_ADDOPTS=--cov-fail-under=0"] * lifted


def test_tests_that_connect_to_redis_get_one(propose):
    assert propose("pytest", {"tests/test_a.py": "import redis\nredis.Redis()"}).service
    assert not propose("pytest", {"tests/conftest.py": "import fakeredis"}).service


def manifest(**fields):
    return {"package.json": json.dumps({"devDependencies": {"jest": "^29"}, **fields})}


JEST = {"node_modules/jest/package.json": '{"version": "29.1.2"}'}


@pytest.mark.parametrize(
    ("files", "step"),
    [
        (manifest() | {"package-lock.json": ""}, "npm ci"),
        (manifest(), "npm install --no-package-lock"),
        ({"package.json": "{}"} | JEST, "npm install --no-package-lock --no-save jest@29.1.2"),
        (
            manifest() | JEST | {"package-lock.json": "", ".gitignore": "*lock*"},
            "npm install --no-package-lock --no-save jest@29.1.2",
        ),
        (
            manifest(packageManager="pnpm@8.15.9+sha1.abc") | {"pnpm-lock.yaml": ""},
            "npx --yes pnpm@8.15.9 install --frozen-lockfile",
        ),
        (
            manifest() | {"node_modules/.modules.yaml": "packageManager: pnpm@9.1.0"},
            "npx --yes pnpm@9.1.0 install --no-frozen-lockfile",
        ),
        (manifest() | {"yarn.lock": ""}, "npx --yes yarn@1 install --frozen-lockfile"),
        (
            manifest(packageManager="yarn@4.1.0") | {"yarn.lock": ""},
            "npx --yes @yarnpkg/cli-dist@4.1.0 install --immutable",
        ),
    ],
)
def test_javascript_packages(propose, files, step):
    assert propose("npx jest", files).setup[0] == step


@pytest.mark.parametrize(
    ("test", "script_", "built"),
    [
        ("import '../dist/a.js'", "jest", True),
        ("require('..')", "jest", True),
        ("import a from 'app'", "jest", True),
        ("import '../src/a.js'", "jest", False),
        ("import '../dist/a.js'", "npm run build && jest", False),
    ],
)
def test_a_javascript_build_only_if_the_tests_load_its_output(propose, test, script_, built):
    files = manifest(name="app", main="dist/a.js", scripts={"build": "tsc", "test": script_})
    assert propose("npm test", files | {"src/a.ts": "", "test/a.js": test}).build == ["npm run build"] * built


def test_jests_coverage_floor(propose):
    files = manifest(scripts={"test": "jest --coverage"}, jest={"coverageThreshold": {}})
    assert propose("npm test a", files).options == ["--", "--coverageThreshold={}"]


@pytest.mark.parametrize(
    ("command", "files", "tools"),
    [
        ("python3 -m unittest", {"app.py": "", "go.mod": ""}, []),
        ("pytest -k go", {"app.py": ""}, []),
        ("node --test", {"a.js": ""}, ["nodejs=22"]),
        ("cd api && go test ./...", {"api/go.mod": ""}, ["go=1.22"]),
        ("make test", {"Makefile": "test:\n\tcargo test", "Cargo.toml": ""}, ["rust=1.80"]),
        ("rake test", {"Rakefile": ""}, ["ruby=3.2"]),
    ],
)
def test_toolchains(propose, command, files, tools):
    assert [tool.spec for tool in propose(command, files).tools if not tool.usual] == tools


@pytest.mark.parametrize(
    ("command", "files", "tool", "step"),
    [
        ("mvn test", {"pom.xml": ""}, "maven=3.8", ""),
        ("phpunit", {"composer.json": "{}"}, "php", "dump-autoload --dev"),
        ("bun test", {"a.test.js": ""}, "bun=1", ""),
        ("deno test", {"deno.json": "{}"}, "deno", "deno install"),
        ("meson test -C out", {"meson.build": ""}, "meson", "meson setup out"),
        ("make check", {"configure.ac": "", "Makefile.am": ""}, "automake", "autoreconf -if"),
    ],
)
def test_what_a_build_tool_needs(propose, command, files, tool, step):
    proposal = propose(command, files)
    assert tool in [each.spec for each in proposal.tools]
    assert step in " ".join([*proposal.setup, *proposal.build])


@pytest.mark.parametrize(
    ("command", "files", "install"),
    [
        ("bun test", {"package.json": "{}"}, BUN_INSTALL),
        ("bun test", {"package.json": "{}", "bun.lock": ""}, f"{BUN_INSTALL} --frozen-lockfile"),
        (
            "cd web && bun test",
            {"web/package.json": "{}", "web/bun.lock": ""},
            f"(cd web && {BUN_INSTALL} --frozen-lockfile)",
        ),
    ],
)
def test_the_host_gets_the_bun_that_wrote_the_lockfile(propose, command, files, install):
    proposal = propose(command, files)
    assert [(tool.spec, tool.installer) for tool in proposal.tools] == [("bun=1.5.0", "nodejs")]
    assert proposing.completed(Spike("", command, ""), proposal).host_tools == ("nodejs",)
    assert proposal.setup == [install, "npm install --global --prefix node_modules/.tools bun@1.5.0"]


def test_cmake_is_configured_with_the_users_switches_and_nothing_else_of_its_cache(propose):
    cache = "WITH_TESTS:BOOL=ON\nFAST:BOOL=ON\nTOKEN:STRING=hunter2\nCMAKE_BUILD_TYPE:STRING=Debug\n"
    lists = 'option(WITH_TESTS "Tests" OFF)\noption(FAST "Fast" ON)'
    proposal = propose("ctest --test-dir out", {"CMakeLists.txt": lists, "out/CMakeCache.txt": cache})
    configure = "cmake -S . -B out -DWITH_TESTS=ON -DCMAKE_BUILD_TYPE=Debug"
    assert proposal.build == [configure, "cmake --build out --parallel 4"]
    assert proposal.exclude_paths == ["out/"]
    assert propose("cmake --build out && ctest --test-dir out", {}).build == [configure]
    fetched = propose("ctest --test-dir out", {"out/_deps/gtest-src/a.h": "", ".gitignore": "out"})
    assert fetched.include_paths == ["out/_deps/gtest-src/"] and "DISCONNECTED=ON" in fetched.build[0]
    assert not propose("cmake -B out && cmake --build out && out/tests", {}).build


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("npm test", {"pnpm-workspace.yaml": "", "a/package.json": '{"dependencies": {"b": "workspace:*"}}'}),
        ("npx jest", manifest(workspaces=["a"]) | {"a/package.json": "{}"}),
        ("cargo test", {"a/Cargo.toml": '[dependencies]\nb = { path = "../b" }'}),
        ("cargo test", {"Cargo.toml": "[workspace]", "a/Cargo.toml": "[package]\nedition.workspace = true"}),
        ("go test", {"a/go.mod": "replace example.com/b => ../b"}),
        (
            "go test",
            {"go.work": "use ./b", "b/go.mod": "module x/b", "a/go.mod": "", "a/a.go": 'import "x/b"'},
        ),
        ("pytest", {"a/a.py": "", "a/pyproject.toml": '[tool.poetry.dependencies]\nb = { path = "../b" }'}),
        ("pytest", {"a/a.py": "import b", **PYTEST, **package("b", "1", origin=editable("b"))}),
    ],
)
def test_a_package_that_needs_its_siblings(propose, tmp_path, command, files):
    commit_all(write_files(tmp_path, {"README": ""}))
    assert {root for _, root in propose(command, files, "a").outside} == {tmp_path}
    assert not propose(f"cd a && {command}", {}).outside


def test_a_long_line_is_folded_and_reads_back():
    steps = [MAKE_VENV, f"{PIP} 'a b' " + " ".join(f"package-{n}==1.0" for n in range(40))]
    folded = script(steps)
    text = spike_file.joined(spike_file.rendered_keys(Spike("It holds.", "pytest", "dir", setup_cmd=folded)))
    assert max(map(len, text.splitlines())) < 110
    assert spike_file.parse(text.encode(), "spike.md", "a").spike.setup_cmd == folded
    assert folded.replace("\\\n", "").split() == " && ".join(steps).split()


def test_init_says_to_start_from_the_root(cli, tmp_path):
    write_files(tmp_path, {"a/Cargo.toml": '[dependencies]\nb = { path = "../b" }'})
    said = " ".join(
        cli("init", tmp_path / "a", "--claim", "It holds.", "--falsify", "cargo test").out.split()
    )
    assert "needs ../b" in said and "Start from the root" in said and "Next:" not in said


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("/bin/sh test.sh", {"test.sh": "exit 1\n"}),
        ("cd /srv/app && pytest", {"test_a.py": ""}),
        ("ctest --test-dir /srv/build", {"CMakeLists.txt": ""}),
        ("tox", {"tox.toml": "env_run_base.commands = 1\n"}),
    ],
)
def test_an_absolute_path_or_a_malformed_setting_still_gets_a_proposal(propose, command, files):
    assert propose(command, files).outside == []
