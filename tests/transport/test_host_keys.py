import re
import subprocess

import pytest

from tests.support.ssh import SshServer, make_key
from tests.transport.dialling import Person, configure, connects, dialer, keygen, needs_sshd, public, refusal


@pytest.fixture
def server(server):
    configure(server, without=["HostKeyAlias"])
    server.name = f"[127.0.0.1]:{server.port}"
    server.known_hosts.write_text(f"{server.name} {public(server.host_key)}")
    return server


@pytest.mark.parametrize("policy", ["ask", "no"])
def test_a_changed_key_is_refused_and_the_remedy_works(server, transport, policy):
    configure(server, f"StrictHostKeyChecking {policy}")
    server.change_host_key()
    error = refusal(dialer(server, transport, Person()))
    assert error.code == "host_key_changed"
    subprocess.run(re.search("`(.*)`", error.remedy)[1], shell=True, check=True, capture_output=True)
    assert connects(dialer(server, transport, Person("yes")))


def test_a_changed_key_is_never_handed_to_the_system_ssh(server):
    server.change_host_key()
    assert refusal(dialer(server)).code == "host_key_changed"
    assert server.connections == 1


def test_a_revoked_key_is_refused_even_if_known(server, transport):
    configure(server, "StrictHostKeyChecking no")
    server.known_hosts.write_text(f"{server.known_hosts.read_text()}@revoked * {public(server.host_key)}")
    assert refusal(dialer(server, transport)).code == "host_key_revoked"


@pytest.mark.parametrize(("policy", "answers"), [("yes", []), ("ask", None), ("ask", ["no"])])
def test_an_unknown_key_is_refused(server, transport, policy, answers):
    configure(server, f"StrictHostKeyChecking {policy}")
    server.known_hosts.write_text("")
    error = refusal(dialer(server, transport, None if answers is None else Person(*answers)))
    assert error.code == "host_key_unknown"
    assert "StrictHostKeyChecking" in error.remedy
    assert server.known_hosts.read_text() == ""


@pytest.mark.parametrize(("policy", "hashed"), [("ask", "yes"), ("accept-new", "no")])
def test_an_accepted_key_is_recorded_so_that_both_transports_know_it(server, transport, policy, hashed):
    # Some versions of ssh itself run on from an unfinished line.
    server.known_hosts.write_text("# no newline at the end" if transport == "fabric" else "")
    configure(server, f"StrictHostKeyChecking {policy}", f"HashKnownHosts {hashed}")
    person = Person("y")
    assert connects(dialer(server, transport, person))
    assert [("SHA256:" in text, secret) for text, secret in person.asked] == [(True, False)] * (
        policy == "ask"
    )
    assert ("127.0.0.1" in server.known_hosts.read_text()) == (hashed == "no")
    configure(server, "StrictHostKeyChecking yes")
    assert connects(dialer(server, "fabric")) and connects(dialer(server, "openssh"))


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        ("[127.0.0.?]:* {ours}", None),
        ("127.0.0.1 {ours}", None),
        ("junk\n|1|bad ssh-ed25519 !\n{name} {other}\nbox,{name} {ours}", None),
        (
            "@revoked * {other}\n@cert-authority * {other}\n{name} {ours}",
            None,
        ),
        ("[*]:*,!{name} {ours}", "host_key_unknown"),
        ("127.0.0.1 {other}", "host_key_unknown"),
        ("127.0.0.1 {ours}\n{name} {other}", "host_key_changed"),
    ],
)
def test_known_hosts_means_the_same_to_both_transports(server, tmp_path, transport, lines, code):
    keys = {"ours": public(server.host_key).strip(), "other": make_key(tmp_path / "other")}
    server.known_hosts.write_text(lines.format(name=server.name, **keys) + "\n")
    dialling = dialer(server, transport)
    assert refusal(dialling).code == code if code else connects(dialling)


def test_a_second_file_with_a_space_in_its_name_counts(server):
    spaced = server.known_hosts.rename(server.directory / "known hosts")
    configure(server, f'UserKnownHostsFile /dev/null "{spaced}"')
    assert connects(dialer(server)) == "fabric"


@needs_sshd
def test_the_known_type_of_key_is_asked_for(tmp_path):
    keygen("-t", "rsa", "-b", "2048", "-N", "", "-f", tmp_path / "rsa")
    with SshServer(tmp_path, options=[f"HostKey {tmp_path}/rsa"]) as server:
        server.known_hosts.write_text(f"* {public(tmp_path / 'rsa')}")
        assert connects(dialer(server)) == "fabric"


@needs_sshd
def test_a_host_certificate_goes_to_the_system_ssh(tmp_path):
    authority = make_key(tmp_path / "authority")
    with SshServer(tmp_path, options=[f"HostCertificate {tmp_path}/host_key-cert.pub"]) as server:
        keygen("-s", tmp_path / "authority", "-h", "-I", "host", f"{server.host_key}.pub")
        server.known_hosts.write_text(f"@cert-authority * {authority}\n")
        assert connects(dialer(server)) == "openssh"
