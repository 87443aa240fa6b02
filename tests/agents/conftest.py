import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import make_spike
from tests.support.model_server import ModelServer
from tests.support.real_agents import KEY
from tests.support.ssh import SshServer


@pytest.fixture(autouse=True)
def no_real_keys(cli):
    """Whatever model settings the developer has stay out of these tests."""
    prefixes = ("ANTHROPIC_", "CLAUDE", "OPENAI_", "CODEX_", "GEMINI_", "GOOGLE_")
    cli.env = {name: value for name, value in cli.env.items() if not name.startswith(prefixes)}


@pytest.fixture
def model():
    with ModelServer(key=KEY) as server:
        yield server


@pytest.fixture
def spike(tmp_path):
    return make_spike(tmp_path / "spike", max_minutes=2)


@pytest.fixture
def fresh_host(tmp_path):
    """A host of its own, on which none of the developer's agents can be found."""
    with SshServer(tmp_path / "host", path="/usr/bin:/bin") as server:
        yield server


@pytest.fixture
def bare_host(fresh_host):
    """Its python3 is the system's without ensurepip, pip or any package, as Debian and Ubuntu ship it."""
    system, prefix = Path("/usr/bin/python3").resolve(), fresh_host.home / "python"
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
    trusted = "/etc/ssl/certs/ca-certificates.crt"  # npm and uv would otherwise trust only their own lists
    (fresh_host.home / ".profile").write_text(
        f"export PATH={prefix}/bin:/usr/bin:/bin SSL_CERT_FILE={trusted} NODE_EXTRA_CA_CERTS={trusted}\n"
    )
    return fresh_host
