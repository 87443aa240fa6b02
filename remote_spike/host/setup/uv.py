"""Do with uv what `python3 -m venv .venv` and `pip install` would. This runs within the set-up's step.

It exits 1 unless that gave the same environment, and then pip has its turn: see `ecosystems.python.setup`.
"""

from __future__ import annotations

import ast
import glob
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Mapping, Sequence

from remote_spike.host.layout import JobFolder
from remote_spike.host.objects import key_of
from remote_spike.portable import files

_RELEASE = "uv==0.14.*"  # its options come and go between minor versions
_SAME_OPTIONS = ("-e", "-r", "-q", "--quiet", "--no-deps")
_AS_PIP = {
    "UV_INDEX_STRATEGY": "unsafe-best-match",
    "UV_LINK_MODE": "copy",
    **dict.fromkeys(("UV_NO_CONFIG", "UV_NO_SOURCES", "UV_SYSTEM_CERTS", "UV_NO_PROGRESS"), "1"),
}
# Each setting of pip's, with uv's variable for it, and what separates the items there.
_SETTINGS = {
    "index-url": ("UV_INDEX_URL", " "),
    "extra-index-url": ("UV_EXTRA_INDEX_URL", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "constraint": ("UV_CONSTRAINT", " "),
    "trusted-host": ("UV_INSECURE_HOST", " "),
    "cert": ("SSL_CERT_FILE", " "),
    "proxy": ("ALL_PROXY", " "),
    "no-cache-dir": ("UV_NO_CACHE", " "),
}
_NO_MATTER = (
    *("timeout", "default-timeout", "retries", "cache-dir", "progress-bar", "quiet", "no-color", "no-input"),
    *("disable-pip-version-check", "root-user-action", "break-system-packages", "require-virtualenv"),
)
# The installed pip, which starts sooner, or else the one in the wheel that is its first argument.
_RUN_PIP = "import runpy, sys; sys.path.append(sys.argv.pop(1)); runpy.run_module('pip', run_name='__main__')"
# Where `venv` keeps its wheels, and which it installs.
_ASK_FOR_SEEDS = """import ensurepip, sys, sysconfig
print(sysconfig.get_config_var("WHEEL_PKG_DIR") or ensurepip.__path__[0] + "/_bundled")
print("pip" if sys.version_info >= (3, 12) else "pip\\nsetuptools")"""


class _Unfit(Exception):
    """Why uv cannot stand in for pip here."""


def main(_: dict[str, Any]) -> int:
    """What `pip install` was given follows the plan on the command line."""
    try:
        _install(JobFolder.of_step(), sys.argv[3:])
    except (_Unfit, OSError, subprocess.SubprocessError) as error:
        print(f"Installing with pip: {error if isinstance(error, _Unfit) else 'uv could not do it'}.")
        return 1
    return 0


def _install(job: JobFolder, wanted: Sequence[str]) -> None:
    if other := [word for word in wanted if word.startswith("-") and word not in _SAME_OPTIONS]:
        raise _Unfit(f"uv may take {other[0].partition('=')[0]} differently")
    python = shutil.which("python3") or "python3"  # now, since the new environment's will come first on PATH
    wheels, *seeds = _ask([python, "-I", "-c", _ASK_FOR_SEEDS]).splitlines()
    if not (own := glob.glob(f"{glob.escape(wheels)}/pip-*.whl")):
        raise _Unfit("this Python keeps its own pip where uv does not find it")
    pip = [python, "-I", "-c", _RUN_PIP, own[0]]
    with ThreadPoolExecutor() as pool:
        fetched = pool.submit(_fetch, job, pip)
        settings = variables(_ask([*pip, "config", "list"]))
        _ask([python, "-m", "venv", "--without-pip", ".venv"])
    plain = {**{name: value for name, value in os.environ.items() if not name.startswith("UV_")}, **_AS_PIP}
    install = [fetched.result(), "pip", "install", "--python", ".venv/bin/python"]
    subprocess.run(
        [*install, "--quiet", "--no-index", "--no-cache", "-f", wheels, *seeds], env=plain, check=True
    )
    subprocess.run([*install, "--compile-bytecode", *wanted], env={**plain, **settings}, check=True)


def variables(listing: str) -> Mapping[str, str]:
    """uv's variables for the settings that `pip config list` printed. Raises if it has none for one."""
    rows = [line.partition("=") for line in listing.splitlines()]
    found = {}
    for section in ("global.", "install.", ":env:."):  # the later wins
        for name, value in ((key[len(section) :], text) for key, _, text in rows if key.startswith(section)):
            if name in _SETTINGS:
                variable, separator = _SETTINGS[name]
                found[variable] = separator.join(ast.literal_eval(value).split())
            elif name not in _NO_MATTER:
                raise _Unfit(f"uv has no match for pip's setting {name}")
    return found


def _fetch(job: JobFolder, pip: Sequence[str]) -> str:
    """The program's path. It lies among the cache's content, so the limit and gc cover it."""
    program, folder = job.cache.path(key_of([_RELEASE, os.uname().machine])), job.path("installer")
    if not os.path.exists(program):
        hasty = ("--retries", "0", "--timeout", "5", "--disable-pip-version-check", "--no-compile")
        try:
            _ask([*pip, "install", *hasty, "--only-binary", ":all:", "--target", folder, _RELEASE])
            shutil.move(f"{folder}/bin/uv", program)
        except subprocess.CalledProcessError as error:
            raise _Unfit("uv could not be fetched") from error
        finally:
            files.remove(folder)
    os.utime(program)
    return program


def _ask(command: Sequence[str]) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout
