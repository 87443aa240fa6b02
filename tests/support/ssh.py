"""A real SSH server on loopback, with an account and a home of its own.

The server program is started once per connection, as inetd does, so that every kind is stopped and cut
in the same way. Under root, the account exists only in the server's private mount namespace.
"""

import contextlib
import functools
import importlib.metadata
import os
import pwd
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.support.proxy import Listener

ROOT = os.geteuid() == 0
HOST_KEY_ALIAS = "spike-test-host"
NOISE = "Welcome to the test host"
PASSWORD = "open sesame"  # the private account's; `options` must turn PasswordAuthentication on
_PASSWORD_HASH = "$5$spike$fER1UI12AJoCxirj12S02yDKaX3X1h5Zr1Xjr4M4cM6"
_PRIVATE_UID, _NOBODY = 61234, 65534
_UNSHARE = ["unshare", "--mount", *([] if ROOT else ["--map-current-user", "--keep-caps"])]


def find_program(name):
    return shutil.which(name, path=f"{os.environ.get('PATH', '')}:/usr/sbin:/usr/local/sbin")


def default_kind():
    return os.environ.get("REMOTE_SPIKE_TEST_SERVER") or ("openssh" if find_program("sshd") else "asyncssh")


@functools.cache
def has_mount_namespaces():
    probe = [*_UNSHARE, "mount", "--bind", "/etc/passwd", "/etc/passwd"]
    return bool(shutil.which("unshare")) and subprocess.run(probe, capture_output=True).returncode == 0


def make_key(path):
    """Write a new Ed25519 key and its `.pub`, and return the public line."""
    key, formats = Ed25519PrivateKey.generate(), serialization
    public = key.public_key().public_bytes(formats.Encoding.OpenSSH, formats.PublicFormat.OpenSSH).decode()
    path.touch(0o600)
    path.write_bytes(
        key.private_bytes(formats.Encoding.PEM, formats.PrivateFormat.OpenSSH, formats.NoEncryption())
    )
    Path(f"{path}.pub").write_text(public + "\n")
    return public


class SshServer:
    """`kind` is "openssh", "asyncssh" or "dropbear"; `options` are sshd_config lines, which win."""

    def __init__(self, directory, *, kind=None, shell=None, path=None, options=(), uid=_PRIVATE_UID):
        self.directory = Path(directory)
        self.kind = kind or default_kind()
        self.shell = shutil.which(shell) if shell else shutil.which("bash") or "/bin/sh"
        if not self.shell:
            raise FileNotFoundError(f"{shell} is not installed")
        # Root's own Python may be out of an ordinary account's reach.
        usual_path = (
            "/usr/bin:/bin:/usr/local/bin" if ROOT else f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        )
        self.path = usual_path if path is None else str(path)
        self.options = tuple(options)
        self._environment = {"PATH": os.environ["PATH"]}  # a test may change its own later
        # Dropbear finds authorized_keys only through the account's entry, so it always needs its own.
        self._own_passwd = (ROOT or self.kind == "dropbear") and has_mount_namespaces()
        self.private_account = ROOT and self._own_passwd
        if self.private_account:
            self.user, self.uid, self.gid = "spike", uid, uid
        else:
            self.user = pwd.getpwuid(os.getuid()).pw_name
            self.uid, self.gid = (_NOBODY, _NOBODY) if ROOT else (os.getuid(), os.getgid())
        self.config = self.directory / "ssh_config"
        self.key = self.directory / "client_key"
        self.host_key = self.directory / "host_key"
        self.known_hosts = self.directory / "known_hosts"
        self.log = self.directory / "server.log"
        self.port = self.connections = 0
        self._listener = None
        self._open = set()

    @property
    def target(self):
        return f"{self.user}@127.0.0.1:{self.port}"

    def __enter__(self):
        self.directory.mkdir(parents=True, exist_ok=True)
        self._base = Path(tempfile.mkdtemp(prefix="spike-host-", dir="/tmp")).resolve()
        self._base.chmod(0o755)
        self.home = self._base / "home"
        self.authorized_keys = self.home / ".ssh/authorized_keys"
        self._login = self._base / "login"
        self._library = self._base / "library"
        self._make_home()
        self._write_login()
        self.change_host_key()
        self._write_client_config()
        self._command = self._in_namespace(getattr(self, f"_{self.kind}_command")())
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        subprocess.run(["chmod", "-R", "u+rwX", self._base], env=self._environment, capture_output=True)
        shutil.rmtree(self._base, ignore_errors=True)

    def start(self):
        self._listener = self._listener or Listener(self.port, self._serve)
        self.port = self._listener.port

    def stop(self):
        """Stop listening and cut the open connections. What they started is left to notice."""
        if self._listener:
            self._listener.close()
            self._listener = None
        self._cut()

    def restart(self):
        """Each connection has a server of its own. The port is kept, as another process could take it."""
        self._cut()
        self.start()

    def _cut(self):
        for connection in list(self._open):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def change_host_key(self):
        """New connections meet a key that `known_hosts` does not hold."""
        make_key(self.host_key)
        if self.kind == "dropbear":
            convert = ["dropbearconvert", "openssh", "dropbear", self.host_key, f"{self.host_key}.dropbear"]
            subprocess.run(convert, check=True, capture_output=True)

    def give(self, path):
        """Make a file or a tree belong to the account, and return it."""
        if ROOT:
            subprocess.run(["chown", "-hR", f"{self.uid}:{self.gid}", path], check=True)
        return path

    def use_path(self, path):
        """Make this the account's whole PATH, in a login shell too."""
        self.path = str(path)
        self._write_login()
        (self.home / ".bash_profile").write_text(f"PATH={path}\n")

    def lend_pytest(self, library=None):
        """Let the account import our pytest, which its own Python may lack. `library` is where."""
        self._library = library or self._library
        for name in ("pytest", "iniconfig", "packaging", "pluggy", "pygments"):
            for file in importlib.metadata.files(name):
                if ".." not in file.parts and file.locate().exists():
                    (self._library / file).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(file.locate(), self._library / file)
        self.give(self._library)
        self._write_login(PYTHONPATH=self._library)

    def _serve(self, connection):
        self.connections += 1
        self._open.add(connection)
        with connection, contextlib.suppress(OSError), self.log.open("ab") as log:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            subprocess.run(
                self._command,
                stdin=connection,
                stdout=connection,
                stderr=log,
                env=self._environment,
                start_new_session=True,
            )
        self._open.discard(connection)

    def _make_home(self):
        self.home.mkdir(0o755)
        self.authorized_keys.parent.mkdir(0o700)
        self.authorized_keys.touch(0o600)
        self.authorized_keys.write_text(make_key(self.key) + "\n")
        (self.home / ".config/fish").mkdir(parents=True)
        # Without this folder, fish starts a long job that fills it.
        (self.home / ".local/share/fish/generated_completions").mkdir(parents=True)
        for name in (".bashrc", ".cshrc", ".config/fish/config.fish"):
            (self.home / name).write_text(f"echo {NOISE}\n")
        self.give(self.home)

    def _write_login(self, **extra):
        """Every session passes through this script, which sets the account's shell, home and PATH."""
        variables = {"HOME": self.home, "PATH": self.path, "SHELL": self.shell, "USER": self.user, "SHLVL": 0}
        settings = [f"{name}={value}" for name, value in {**variables, **extra}.items()]
        command = ["/usr/bin/env", *settings, self.shell]
        if ROOT and (self.kind == "asyncssh" or not self.private_account):
            ids = [f"--reuid={self.uid}", f"--regid={self.gid}", "--clear-groups"]
            command = [shutil.which("setpriv"), *ids, *command]
        self._login.write_text(
            f'#!/bin/sh\ncd {self.home}\nexec {shlex.join(command)} -c "$SSH_ORIGINAL_COMMAND"\n'
        )
        self._login.chmod(0o755)

    def _write_client_config(self):
        self.known_hosts.write_text(f"{HOST_KEY_ALIAS} {Path(f'{self.host_key}.pub').read_text()}")
        self.config.write_text(
            f'Host *\n  IdentityFile "{self.key}"\n  IdentitiesOnly yes\n  IdentityAgent none\n'
            f'  UserKnownHostsFile "{self.known_hosts}"\n  GlobalKnownHostsFile /dev/null\n'
            f"  HostKeyAlias {HOST_KEY_ALIAS}\n  StrictHostKeyChecking yes\n"
        )

    def _in_namespace(self, command):
        if not self._own_passwd:
            return command
        others = [entry for entry in pwd.getpwall() if entry.pw_uid != self.uid]
        account = (self.user, _PASSWORD_HASH, self.uid, self.gid, "", self.home, self.shell)
        passwd = self._base / "passwd"
        passwd.write_text("".join(":".join(map(str, entry)) + "\n" for entry in [*others, account]))
        passwd.chmod(0o644)
        return [*_UNSHARE, "sh", "-c", 'mount -n --bind "$0" /etc/passwd && exec "$@"', passwd, *command]

    def _openssh_command(self):
        if ROOT:
            Path("/run/sshd").mkdir(0o755, exist_ok=True)
        lines = [
            *self.options,
            f'HostKey "{self.host_key}"',
            f"AuthorizedKeysFile {self.authorized_keys}",
            f"ForceCommand {self._login}",
            f"SetEnv HOME={self.home}",
            "StrictModes no",
            "UsePAM no",
            "PasswordAuthentication no",
            "KbdInteractiveAuthentication no",
            "PermitUserRC no",
        ]
        config = self.directory / "sshd_config"
        config.write_text("\n".join(lines) + "\n")
        return [find_program("sshd"), "-i", "-f", config, "-E", self.log]

    def _dropbear_command(self):
        if not self._own_passwd:
            raise RuntimeError("dropbear needs a mount namespace, and this machine gives none")
        return [find_program("dropbear"), "-i", "-s", "-r", f"{self.host_key}.dropbear", "-c", self._login]

    def _asyncssh_command(self):
        program = Path(__file__).with_name("asyncssh_server.py")
        return [sys.executable, "-I", program, self.host_key, self.authorized_keys, self.user, self._login]
