"""The real agent programs, installed once at pinned versions. `python -m tests.support.agent_installs`."""

import fcntl
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

_CHECKOUT = Path(__file__).resolve().parents[2]
_READABLE = all(folder.stat().st_mode & stat.S_IXOTH for folder in (_CHECKOUT, *_CHECKOUT.parents))
CACHE = _CHECKOUT / ".cache/agents" if _READABLE else Path("/var/cache/remote-spike-test-agents")
PINS = {
    "claude": ("npm", "@anthropic-ai/claude-code@2.1.358"),
    "codex": ("npm", "@openai/codex@0.177.3"),
    "gemini": ("npm", "@google/gemini-cli@0.72.0"),
    "copilot": ("npm", "@github/copilot@1.0.102"),
    "qwen": ("npm", "@qwen-code/qwen-code@0.24.4"),
    "opencode": ("npm", "opencode-ai@1.19.5"),
    "aider": ("pypi", "aider-chat==0.86.2"),
    "mini": ("pypi", "mini-swe-agent==2.4.6"),
}


def chosen():
    """The agents that REMOTE_SPIKE_TEST_AGENTS names, or all of them."""
    names = os.environ.get("REMOTE_SPIKE_TEST_AGENTS", "").replace(",", " ").split() or list(PINS)
    assert set(names) <= set(PINS), f"REMOTE_SPIKE_TEST_AGENTS takes some of {', '.join(PINS)}"
    return names


def newest_node():
    """qwen needs a newer one than Debian has."""
    found = filter(None, (shutil.which("node", path=folder) for folder in os.get_exec_path()))
    return max(
        found, key=lambda node: int(subprocess.check_output([node, "-p", "parseInt(process.versions.node)"]))
    )


def install(name):
    """The folder that holds the agent's `bin/`, which any account can read."""
    registry, package = PINS[name]
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stamp = folder / "installed"
        if not stamp.exists() or stamp.read_text() != package:
            shutil.rmtree(folder, ignore_errors=True)
            for command in _commands(registry, package, folder):
                subprocess.run(command, check=True, umask=0o022)
            stamp.write_text(package)
    return folder


def _commands(registry, package, folder):
    if registry == "npm":
        return [["npm", "install", "--global", "--prefix", folder, "--ignore-scripts=false", package]]
    # The system's Python, since the SSH account may not be able to read the one that runs the tests.
    return [
        ["/usr/bin/python3", "-m", "venv", "--without-pip", folder],
        [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--quiet", package],
    ]


if __name__ == "__main__":
    for each in chosen():
        print(install(each))
