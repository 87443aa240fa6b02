"""build_cmd, service_cmd and test_env, through the real command. The agents are scripted."""

import socket

import pytest

from remote_spike.portable.built import products
from remote_spike.witnesses.discover import Witnesses
from tests.support.cli import FIXED, HONEST, make_spike, write_files
from tests.support.trees import Sealed

slow = pytest.mark.slow
RULE = "def total(cents):\n    return abs(sum(cents))\n"
MAKE = {
    "rules/total.in": RULE,
    "Makefile": "app/total.py: rules/total.in\n\tpython -m py_compile $< && cp $< $@\n",
}
FIX = "sed -i 's/abs(sum(cents))/sum(cents)/' rules/total.in"


def built_spike(tmp_path, files=None, **keys):
    """app/total.py is sealed, and is what make makes of rules/total.in."""
    return make_spike(tmp_path / "spike", MAKE | (files or {}), build_cmd="make", allowed_paths=None, **keys)


@slow
def test_what_the_build_makes_is_no_part_of_the_patch(cli, tmp_path):
    directory = built_spike(tmp_path)
    verdict = cli.run("local", directory, f"{FIX} && make").json
    assert (verdict["verdict"], verdict["changed"]) == ("ship", ["rules/total.in"])
    assert "app/total.py" in verdict["set_aside"]
    write_files(directory, {"app/other.py": "VALUE = 2\n"})
    assert cli("apply", "--json", cwd=directory).json["checked"]


@slow
@pytest.mark.parametrize("keys", [{}, {"include_paths": "app/total.py"}])
def test_nothing_built_on_the_host_stands_in_for_its_source(cli, tmp_path, keys):
    directory = built_spike(tmp_path, {".gitignore": "total.py\n" * len(keys)}, **keys)
    result = cli.run("local", directory, f"echo '# tried' >> rules/total.in; sleep 0.1; {HONEST}")
    assert (result.codes, result.json["changed"]) == (["not_reproduced"], ["rules/total.in"])


@slow
def test_a_build_that_the_patch_breaks_is_red(cli, tmp_path):
    result = cli.run("local", built_spike(tmp_path), "echo 'def (' >> rules/total.in")
    assert (result.json["verdict"], result.codes) == ("convert", ["still_red"])


@slow
def test_a_source_that_the_build_only_edits_is_still_the_agents(cli, tmp_path):
    directory = make_spike(
        tmp_path / "spike", build_cmd="sed -i 's/ *$//' app/total.py", allowed_paths="app/"
    )
    verdict = cli.run("local", directory, HONEST).json
    assert (verdict["verdict"], verdict["changed"]) == ("ship", ["app/total.py"])


@slow
def test_a_bundle_is_verified_with_the_build_and_the_variables(cli, tmp_path):
    files = {"app/__init__.py": "import os\nassert os.environ['DEPOT'] == '$HOME north'\n"}
    directory = built_spike(tmp_path, files, test_env="DEPOT=$HOME north")
    assert cli.run("local", directory, f'test -z "$DEPOT" && {FIX}').code == 0
    assert cli("bundle", "-o", tmp_path / "b.zip", cwd=directory).code == 0
    assert cli("verify", tmp_path / "b.zip", "--json", cwd=directory).json["verified"]


def test_the_variables_never_reach_the_sandboxs_own_program(cli, tmp_path, sandboxed):
    """The loader lists what a program would load, in place of running it."""
    directory = make_spike(tmp_path / "spike", test_env="LD_TRACE_LOADED_OBJECTS=1")
    output = cli("check", directory, "--json").json["baseline"]["output"]
    assert "libc.so" in output and "libcap" not in output


def test_new_sources_have_products_like_the_old():
    sealed = {"src/a.ts", "src/version.c", "dist/.gitkeep", "lib/kept.py"}
    built = ["src/a.js", "dist/a.js", "out/", "lib/made.py", "src/config.h"]
    made = {"src/a.js", "src/b.js", "dist/deep/b.js", "out/b.o"}
    assert products({*made, "src/b.ts", "src/c.js", "lib/new.py", "src/util.h"}, built, sealed) == made


@pytest.mark.parametrize(("command", "witness"), [
    ("sh tools/make.sh", "tools/make.sh"), ("./tools/make.sh", "tools/make.sh"), ("npm run build", "gen.js"),
    ("CI=1 python gen.py table.csv app.py", "gen.py"), ("python -m gen &", "gen.py"),
    ("cc -o app main.c", None), ("cp app.py out/", None), ("python -m py_compile app.py", None),
])  # fmt: skip
@pytest.mark.parametrize("key", ["build_cmd", "service_cmd"])
def test_the_scripts_that_they_run_are_witnesses_and_their_input_is_not(key, command, witness):
    files = dict.fromkeys(["gen.py", "gen.js", "app.py", "main.c", "table.csv"], "")
    files |= {"tools/make.sh": "cc main.c\n", "package.json": '{"scripts": {"build": "node gen.js app.py"}}'}
    tree = Sealed(files, **{key: command})
    named = [path for path, role in Witnesses(tree.seal, tree.read).sealed.items() if role == "named"]
    assert named == ([witness] if witness else [])


COUNTER = """\
import os, socket

def ask(command):
    with socket.create_connection(("127.0.0.1", int(os.environ["REDIS_PORT"]))) as link:
        link.sendall(command.encode() + b"\\r\\n")
        return link.recv(100).decode()[1:].strip()

def visit():
    return ask("DECR visits")
"""
START_REDIS = """\
redis-server --bind 127.0.0.1 --port "$REDIS_PORT" --daemonize yes --dbfilename "visits-$$.rdb"
until redis-cli -p "$REDIS_PORT" ping; do sleep 0.05; done
"""


def redis_spike(tmp_path, port):
    test = "import unittest, counter\nclass T(unittest.TestCase):\n    def test_first(self):\n"
    files = {
        "counter.py": COUNTER,
        "start.sh": START_REDIS,
        "test_counter.py": test + "        self.assertEqual(counter.visit(), '1')\n",
    }
    keys = {"service_cmd": "sh start.sh", "test_env": f"REDIS_PORT={port}", "allowed_paths": "counter.py"}
    return make_spike(
        tmp_path / "spike", files, falsify_cmd="python -m unittest test_counter", repeats=2, **keys
    )


@pytest.fixture
def port(needs):
    needs("redis-server")
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def is_listening(port):
    with socket.socket() as link:
        return link.connect_ex(("127.0.0.1", port)) == 0


def test_tests_that_need_redis_ship_in_the_sandbox(cli, host, tmp_path, sandboxed, port):
    """Each run of the tests gets a server of its own, and the agent has one too."""
    agent = f"redis-cli -p {port} incr visits && sed -i s/DECR/INCR/ counter.py"
    verdict = cli.run(host, redis_spike(tmp_path, port), agent, "--require-sandbox").json
    assert (verdict["verdict"], verdict["changed"]) == ("ship", ["counter.py"])
    assert "host_red" not in str(verdict["notes"])
    assert not is_listening(port)


@slow
def test_a_server_ends_with_its_tests_where_there_is_no_sandbox(cli, tmp_path, port):
    baseline = cli("check", redis_spike(tmp_path, port), "--no-sandbox", "--json").json["baseline"]
    assert "'-1' != '1'" in str(baseline["messages"])
    assert not is_listening(port)


@slow
def test_a_service_does_not_get_the_agents_variables(cli, tmp_path):
    directory = make_spike(
        tmp_path / "spike", service_cmd='echo "key=$AGENT_KEY zone=$ZONE"', test_env="ZONE=n"
    )
    agent = f"grep -x 'key= zone=n' \"$SPIKE_SCRATCH/service.log\" && printf %s '{FIXED}' > app/total.py"
    assert cli.run("local", directory, agent, "--env", "AGENT_KEY", env={"AGENT_KEY": "k" * 20}).code == 0
