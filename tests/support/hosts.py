"""Look at what a run did to its host."""

import contextlib
import glob
import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

# npm and uv would otherwise trust only their own lists of certificates.
_TRUST = " ".join(
    f"{name}=/etc/ssl/certs/ca-certificates.crt" for name in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
)


def processes_of(run_id):
    """The ids of live processes that a run's steps started."""
    return [
        pid for pid, folder in _processes() if f"SPIKE_JOB={run_id}".encode() in _read(folder / "environ")
    ]


def processes_in(server):
    """Everything that runs with this server's private home: steps, supervisors and the host program."""
    return [
        pid for pid, folder in _processes() if f"HOME={server.home}\0".encode() in _read(folder / "environ")
    ]


def restart(server):
    """End all that runs with this server's private home at one stroke, as a power cut does."""
    while found := processes_in(server):
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in found:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)


def processes_naming(*paths):
    """Those with one of these paths in their arguments, as a controller and its sandbox have."""
    names = list(map(os.fsencode, paths))
    return [pid for pid, folder in _processes() if any(map(_read(folder / "cmdline").__contains__, names))]


def parent_of(pid):
    return int(_read(Path(f"/proc/{pid}/stat")).rpartition(b")")[2].split()[1])


def everything_on(server):
    """The names and contents of all files in the account's home, as one string of bytes."""
    paths = [path for path in server.home.rglob("*") if path.is_file()]
    return b"\0".join(os.fsencode(path) + b"\0" + path.read_bytes() for path in paths)


def jobs_on(server):
    return sorted(path.name for path in server.home.glob(".remote-spike/jobs/*"))


def python_agent(code):
    return f"python3 -c {shlex.quote(code)}"


def _processes():
    return [(int(folder.name), folder) for folder in Path("/proc").glob("[0-9]*")]


def _read(path):
    with contextlib.suppress(OSError):
        return path.read_bytes()
    return b""


def oldest_python():
    """The folder of a real Python 3.8, the oldest that a host may have."""
    found = glob.glob(
        os.environ.get("REMOTE_SPIKE_TEST_PYTHON38") or os.path.expanduser("~/.pyenv/versions/3.8*")
    )
    if not found:
        pytest.skip("REMOTE_SPIKE_TEST_PYTHON38 names no installation of Python 3.8")
    return found[0]


def make_bare(server):
    """Its python3 is the system's without ensurepip, pip or any package, as Debian and Ubuntu ship it."""
    system, prefix = Path("/usr/bin/python3").resolve(), server.home / "python"
    (prefix / "lib" / system.name).mkdir(parents=True)
    for part in Path("/usr/lib", system.name).iterdir():
        if part.name != "ensurepip":
            (prefix / "lib" / system.name / part.name).symlink_to(part)
    (prefix / "bin").mkdir()
    python = shutil.copy(system, prefix / "bin/python3")
    for module in ("ensurepip", "pip", "pytest"):
        assert subprocess.run([python, "-I", "-c", f"import {module}"], capture_output=True).returncode
    for name in ("node", "npm", "npx"):
        (prefix / "bin" / name).symlink_to(shutil.which(name))
    (server.home / ".profile").write_text(f"export PATH={prefix}/bin:/usr/bin:/bin {_TRUST}\n")
    return server


def without(server, *programs):
    """Give the account a PATH that has all of /usr/bin but these."""
    folder = server.home / "bin"
    folder.mkdir()
    for path in Path("/usr/bin").iterdir():
        if not any(map(path.match, programs)):
            (folder / path.name).symlink_to(path)
    server.use_path(folder)
    return folder


def with_only_python(server, version, *missing):
    """The account's one Python is conda-forge's of this version, and it lacks the `missing` programs too."""
    prefix = server.home / "python"
    subprocess.run(
        ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", f"python={version}"], check=True
    )
    (without(server, "python*", "pip*", *missing) / "python3").symlink_to(prefix / "bin/python3")
    with (server.home / ".bash_profile").open("a") as profile:
        profile.write(f"export {_TRUST}\n")
    server.give(prefix)
    return server
