import pytest

from remote_spike.formats.spike_file import joined, parse, rendered_keys
from remote_spike.model.errors import SpikeError
from remote_spike.model.spike import Spike

HEAD = "claim: c\nfalsify_cmd: t\n"


def read(text):
    return parse(f"{HEAD}{text}\n".encode(), "spike.md", "dir")


@pytest.mark.parametrize(("text", "expected"), [
    ("test_env: A=1", ["A=1"]),
    ("test_env: A=1, B=x y", ["A=1", "B=x y"]),
    ("test_env: A=1 B='x C=2'  # why", ["A=1", "B=x C=2"]),
    ('test_env: ["A=1,2", "b="]', ["A=1,2", "b="]),
    ("test_env: GODEBUG=a=1,b=2", ["GODEBUG=a=1,b=2"]),
    ("test_env:\n  - TIMEOUT=5\n  - FORMAT=2\n  - ID=$HOME\n  - OPTS=-a B=2",
     ["TIMEOUT=5", "FORMAT=2", "ID=$HOME", "OPTS=-a B=2"]),
    ("test_env:\n- URL=redis://localhost:1/0\n- C=#fff\nrepeats: 1", ["URL=redis://localhost:1/0", "C=#fff"]),
    ("## Test env\n\n```\n# the zone\nexport TZ=\"UTC\"\nA=1\n```", ["TZ=UTC", "A=1"]),
])  # fmt: skip
def test_variables_are_literal(text, expected):
    assert list(read(text).spike.test_env) == expected


@pytest.mark.parametrize(
    "text", [": go, nodejs=22", ": [Go, 'nodejs == 22']", ":\n  - go\n  - nodejs=22 # lts"]
)
def test_tools(text):
    assert read(f"host_tools{text}").spike.host_tools == ("go", "nodejs=22")


@pytest.mark.parametrize(("line", "mention"), [
    ("test_env: HOME", "NAME=value"), ("test_env: A=1, A=2", "twice"), ("test_env: PATH=b:$PATH", "literal"),
    ("test_env:\n  A: 1", "NAME=value"), ("host_tools: other::go", "no channel"),
    ("host_tools: --help", "name"),
    ("host_tools: file:///go.conda", "no channel"), ("host_tools: go[channel=x]", "no channel"),
    ("host_tools: go, go=1", "twice"), ("host_tool: go", "host_tools"), ("test_envs: A=1", "test_env"),
    ("build_command: make", "build_cmd"), ("services_cmd: up", "service_cmd"),
])  # fmt: skip
def test_mistakes_are_refused(line, mention):
    with pytest.raises(SpikeError, match=r"line [34]") as refusal:
        read(line)
    assert mention in str(refusal.value)


@pytest.mark.parametrize("prose", [
    "Build: 1234", "Service: billing", "Services: redis", "Test env: Ubuntu 24.04",
    "Host tools: none are needed",
    "## Test env\nA laptop", "Test env 3.11 only", "Test environment: staging", "## Build\nmake",
])  # fmt: skip
def test_prose_stays_prose(prose):
    assert read(prose).spike == Spike("c", "t", "dir")


def test_they_are_written_as_they_are_read():
    keys = {
        "build_cmd": "make -j2",
        "service_cmd": "a &\nb",
        "test_env": ("A=x, B=y", "C="),
        "host_tools": ("go=1.22",),
    }
    text = joined(rendered_keys(Spike("c", "t", "dir", **keys)))
    assert parse(text.encode(), "spike.md", "dir").spike == Spike("c", "t", "dir", **keys)
