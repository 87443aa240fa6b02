import pytest

from tests.support.model_server import ModelServer
from tests.support.real_agents import KEY


@pytest.fixture(autouse=True)
def no_real_keys(cli):
    """Whatever model settings the developer has stay out of these tests."""
    prefixes = ("ANTHROPIC_", "CLAUDE", "OPENAI_", "CODEX_", "GEMINI_", "GOOGLE_")
    cli.env = {name: value for name, value in cli.env.items() if not name.startswith(prefixes)}


@pytest.fixture
def model():
    with ModelServer(key=KEY) as server:
        yield server
