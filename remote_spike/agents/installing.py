"""`doctor --install`: the script that puts an agent under the remote root, with a runtime if it needs one."""

from __future__ import annotations

import re
import shlex

from remote_spike.ecosystems.python.setup import PIP, PIP_INSTALL
from remote_spike.formats.playbook import Playbook
from remote_spike.job import programs
from remote_spike.model.errors import SpikeError

NO_NODE = 69  # the script's exit code if the host has no fit Node.js, and none could be fetched

_NODE_MAJOR = 24
_START = 'mkdir -p "$SPIKE_TOOLS/bin" && cd "$SPIKE_TOOLS" || exit'


def script(book: Playbook) -> str:
    program = shlex.quote(book.probe.split()[0]) if book.probe else ""
    if book.install.npm:
        return "\n".join([_START, *_from_npm(book.install.npm, book.install.node, program)])
    if book.install.pypi and program:
        return "\n".join([_START, *_from_pypi(book, book.install.pypi, program)])
    detail = f"The playbook {book.name} names no package to install."
    raise SpikeError("usage", detail, book.install.hint or "Install it by hand.")


def _from_npm(package: str, oldest: int, program: str) -> list[str]:
    is_new_enough = f"node -e 'process.exit(+(parseInt(process.versions.node) < {oldest}))'"
    fetch = programs.command("setup.nodejs", {"major": _NODE_MAJOR})
    from_conda = programs.command("setup.runtime", {"spec": f"nodejs={_NODE_MAJOR}", "folder": "node"})
    links = "ln -sf ../node/bin/node ../node/bin/npm ../node/bin/npx bin"
    # An agent starts with `#!/usr/bin/env node`, which would find the host's older one.
    wrapper = f"""printf '#!/bin/sh\\nexec "%s" "%s" "$@"\\n' "$PWD/node/bin/node" "$PWD"/bin/{program}"""
    return [
        f"if ! {{ command -v npm >/dev/null && {is_new_enough}; }}; then",
        "  older=$(command -v node)",
        f'  ({fetch}) || {{ [ -z "$NODEJS_ORG_MIRROR" ] && ({from_conda}); }} || exit {NO_NODE}',
        f'  {links} && export PATH="$PWD/node/bin:$PATH" && npm --version || exit {NO_NODE}',
        "fi",
        # npm 12 runs only the install scripts that are named, and some agents are stubs without theirs.
        f"npm_config_allow_scripts={shlex.quote(re.sub(r'(?<=.)@.*', '', package))} "
        f'npm install --global --prefix "$PWD" --cache "$SPIKE_SCRATCH" {shlex.quote(package)} || exit',
        f'[ -z "$older" ] || {{ mkdir -p first && {wrapper} >first/{program} && chmod +x first/{program}; }}'
        * bool(program and oldest),
    ]


def _from_pypi(book: Playbook, package: str, program: str) -> list[str]:
    folder, words = shlex.quote(f"python/{book.name}"), f"--upgrade --no-cache-dir {shlex.quote(package)}"
    fetch = programs.command("setup.runtime", {"spec": f"python={book.install.python}", "folder": "runtime"})
    afresh = f"({fetch}) && runtime/bin/python -m venv --clear .venv && {PIP} {words}"
    return [
        f"mkdir -p {folder} && cd {folder} || exit",
        f"if [ -e runtime/bin/python ] && [ -e .venv/bin/pip ]; then {PIP} {words}",
        f"else {PIP_INSTALL} {words} || {{ {afresh if book.install.python else 'false'}; }}; fi || exit",
        f'ln -sf "$PWD"/.venv/bin/{program} ../../bin',
    ]
