import subprocess
import sys

import pytest

from remote_spike.model.errors import SpikeError
from remote_spike.model.route import Route
from remote_spike.transport.dial import Dialer
from remote_spike.transport.target import Target, parse_target


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("box", Target("box")),
        ("me@box.example:2222", Target("box.example", "me", 2222)),
        ("me@corp.example@box", Target("box", "me@corp.example")),
        ("CORP\\me@box", Target("box", "CORP\\me")),
        ("ssh://me%40corp@box:22/", Target("box", "me@corp", 22)),
        ("ssh://[::1]", Target("::1")),
        ("me@[::1]:2222", Target("::1", "me", 2222)),
        ("[127.0.0.1]:2222", Target("127.0.0.1", None, 2222)),
        ("me@fe80::1%eth0", Target("fe80::1%eth0", "me")),
        ("me@local", Target("local", "me")),
    ],
)
def test_forms(text, expected):
    assert parse_target(Route(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("", "-V", "me@-V", "-l@box", "ssh://%2Dl@box", "@box", "me@", "a b", "box\n", "a;b", "$(a)@box"),
        *("box:", "box:0", "box:70000", "box:/srv", "[::1", "ssh://box/path", "http://box", ".", "./spike"),
    ],
)
def test_what_is_no_target(text):
    with pytest.raises(SpikeError) as caught:
        Dialer(Route(text), None)
    assert caught.value.code == "bad_target"


def test_two_ports_must_agree():
    assert parse_target(Route("box", port=5)).port == parse_target(Route("box:5", port=5)).port == 5
    with pytest.raises(SpikeError, match="-p says 6"):
        parse_target(Route("box:5", port=6))


@pytest.mark.parametrize(("field", "flag"), [("ssh_config", "-F"), ("identity", "-i")])
def test_a_missing_file_is_named(tmp_path, field, flag):
    with pytest.raises(SpikeError, match=f"absent, given with {flag}, does not exist"):
        Dialer(Route("box", **{field: str(tmp_path / "absent")}), None)


def test_making_a_dialer_loads_no_ssh_library():
    program = (
        "import sys; from remote_spike.transport.dial import Dialer, Route; Dialer(Route('box'), None);"
        "sys.exit(bool({'paramiko', 'fabric', 'cryptography'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
