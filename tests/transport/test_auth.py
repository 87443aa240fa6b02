import asyncio
import threading
import time

import asyncssh
import pytest

from remote_spike.model.route import Route
from remote_spike.transport.dial import Dialer, unattended_problem
from tests.support.ssh import PASSWORD, SshServer, make_key
from tests.transport.dialling import (
    Person,
    configure,
    connects,
    dialer,
    keygen,
    needs_sshd,
    new_key,
    public,
    read_all,
    refusal,
)

LOCKED = ("-t", "ed25519", "-a", "1")


@pytest.mark.parametrize(
    "kind", ["-t rsa -b 2048", "-t rsa -b 2048 -m PEM", "-t ecdsa -b 384", "-t ecdsa -m PKCS8"]
)
@pytest.mark.parametrize("passphrase", ["", "secret"])
def test_kinds_of_key(server, kind, passphrase):
    new_key(server, *kind.split(), "-a", "1", passphrase=passphrase)
    assert connects(dialer(server, ask=Person(passphrase))) == "fabric"


def test_a_wrong_key_or_user_fails_once(server, transport):
    stranger = Dialer(
        Route(f"stranger@127.0.0.1:{server.port}", str(server.config), transport=transport), None
    )
    assert refusal(stranger).code == "auth_failed"
    server.authorized_keys.write_text("")
    assert refusal(dialer(server)).code == "auth_failed"
    assert server.connections == 2


def test_a_passphrase_is_asked_until_right_and_then_remembered(server, transport):
    new_key(server, *LOCKED, passphrase="it's $ecret ")
    assert "ssh-add" in refusal(dialer(server, transport)).remedy
    person = Person("wrong", "it's $ecret ")
    dialling = dialer(server, transport, person)
    assert connects(dialling) and connects(dialling)
    assert [("passphrase" in text, secret) for text, secret in person.asked] == [(True, True)] * 2


def test_no_passphrase_is_asked_for_a_key_that_the_host_would_not_take(server):
    new_key(server, *LOCKED, passphrase="secret")
    server.authorized_keys.write_text("")
    assert refusal(dialer(server, ask=Person())).code == "auth_failed"


@pytest.mark.slow
def test_time_at_a_prompt_does_not_count(server, transport):
    new_key(server, *LOCKED, passphrase="secret")
    configure(server, "ConnectTimeout 1")
    assert connects(dialer(server, transport, lambda *_: time.sleep(5) or "secret"))


@needs_sshd
@pytest.mark.parametrize("methods", ["password", "publickey,password", "password,publickey"])
def test_a_password_is_asked_until_right_and_then_remembered(tmp_path, transport, methods):
    options = ["PasswordAuthentication yes", f"AuthenticationMethods {methods}"]
    with SshServer(tmp_path, options=options) as server:
        assert refusal(dialer(server, transport)).code == "auth_failed"
        assert refusal(dialer(server, transport, Person("a", "b", "c"))).code == "auth_failed"
        if server.private_account:  # only that account has a password that we know
            dialling = dialer(server, transport, Person("wrong", PASSWORD))
            assert connects(dialling) and connects(dialling)


class Questioner(asyncssh.SSHServer):
    """Lets `guest` straight in, and asks anyone else for a password and a code."""

    def begin_auth(self, username):
        return username != "guest"

    def kbdint_auth_supported(self):
        return True

    def get_kbdint_challenge(self, *_):
        return "", "", "", [("Password: ", False), ("Verification code: ", False)]

    def validate_kbdint_response(self, _, responses):
        return list(responses) == ["secret", "123"]


@pytest.fixture
def questioner(server):
    def greet(process):
        process.stdout.write("in")
        process.exit(0)

    async def listen():
        return await asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=Questioner,
            server_host_keys=[server.host_key],
            process_factory=greet,
        )

    loop = asyncio.new_event_loop()
    listener = loop.run_until_complete(listen())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield listener.get_port()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    listener.close()
    loop.close()


def greeting(dialling):
    stream = dialling.open("greet")
    try:
        return read_all(stream)
    finally:
        stream.close()


def test_keyboard_interactive_remembers_the_password_but_not_the_code(server, questioner, transport):
    dialling = dialer(server, transport, Person("secret", "123", "123"), port=questioner)
    assert greeting(dialling) == greeting(dialling) == b"in"


def test_a_host_that_needs_no_authentication(server, questioner):
    server.key.unlink()
    route = Route(f"guest@127.0.0.1:{questioner}", str(server.config), transport="fabric")
    assert greeting(Dialer(route, None)) == b"in"


def test_identities_only_picks_one_of_many_agent_keys(server, agent, tmp_path):
    others = [tmp_path / f"other{number}" for number in range(8)]
    for key in others:
        make_key(key)
    configure(server, f"IdentityAgent {agent(*others, server.key)}", "IdentityFile /nonexistent")
    server.key.unlink()
    assert connects(dialer(server)) == "fabric"


def test_an_agent_key_that_no_file_names(server, agent, monkeypatch):
    monkeypatch.setenv("SSH_AUTH_SOCK", str(agent(server.key)))
    configure(
        server, "IdentityFile /nonexistent", without=["IdentityFile", "IdentityAgent", "IdentitiesOnly"]
    )
    assert connects(dialer(server)) == "fabric"
    assert "no key file" in unattended_problem(dialer(server).route)


def test_a_key_given_with_the_flag(server):
    configure(server, "IdentityFile /nonexistent", "IdentityAgent /nonexistent", without=["IdentityFile"])
    assert connects(dialer(server, identity=str(server.key))) == "fabric"


@needs_sshd
@pytest.mark.parametrize("place", ["beside the key", "CertificateFile", "agent"])
def test_a_user_certificate_goes_to_the_system_ssh(tmp_path, agent, place):
    make_key(tmp_path / "authority")
    with SshServer(tmp_path, options=[f"TrustedUserCAKeys {tmp_path}/authority.pub"]) as server:
        server.authorized_keys.write_text("")
        keygen("-s", tmp_path / "authority", "-I", "me", "-n", server.user, f"{server.key}.pub")
        if place == "agent":
            configure(server, f"IdentityAgent {agent(server.key)}", "IdentitiesOnly no")
        if place != "beside the key":
            moved = (tmp_path / "client_key-cert.pub").rename(tmp_path / "certificate")
            configure(server, *[f"CertificateFile {moved}"] * (place == "CertificateFile"))
        assert connects(dialer(server)) == "openssh"


def test_only_a_plain_key_file_works_unattended(server):
    route = dialer(server).route
    assert unattended_problem(route) is unattended_problem(Route("local")) is None
    key = new_key(server, *LOCKED, passphrase="secret")
    assert str(key) in unattended_problem(route)
    key.write_text(public(key))
    assert str(key) in unattended_problem(route)
    assert server.connections == 0
