"""The model providers that the relay speaks to: their routes, keys and the agent's variables."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from remote_spike.model.errors import SpikeError

_MODEL = r"\w[\w.-]*"
_BEARER = ("authorization", "Bearer {}")


@dataclass(frozen=True)
class Provider:
    """Routes are patterns for `METHOD PATH`. Only `generating` ones spend tokens."""

    name: str
    upstream: str
    address_variable: str  # names a gateway, for the provider's own clients too
    key_headers: dict[str, tuple[str, str]]  # for each variable that may hold a key: its header and form
    generating: str
    informing: str
    variables: dict[str, str]  # for the agent

    @property
    def gateway(self) -> str:
        return _setting(self.address_variable)

    def key_variable(self, upstream: str | None) -> str:
        """The one that is set. Of two, a gateway gets the bearer token, which was issued for it."""
        names = list(self.key_headers)
        bearers = [name for name in names if self.key_headers[name] == _BEARER]
        preferred = bearers if self.gateway and not upstream else []
        return next(filter(_setting, [*preferred, *names]), names[0])

    def key(self, upstream: str | None) -> str:
        return _setting(self.key_variable(upstream))

    def credentials(self, upstream: str | None) -> dict[str, str]:
        header, form = self.key_headers[self.key_variable(upstream)]
        return {header: form.format(key)} if (key := self.key(upstream)) else {}

    def base(self, upstream: str | None) -> str:
        return (upstream or self.gateway or self.upstream).rstrip("/")

    def is_own(self, upstream: str | None) -> bool:
        """Whether requests go to the provider itself, and not to a gateway or another server."""
        return urlsplit(self.base(upstream)).hostname == urlsplit(self.upstream).hostname

    def serves(self, route: str) -> bool:
        return bool(re.fullmatch(f"{self.generating}|{self.informing}", route, re.ASCII))

    def generates(self, route: str) -> bool:
        return bool(re.fullmatch(self.generating, route, re.ASCII))

    def address(self, upstream: str | None, path: str) -> str:
        """An upstream may be given with its version, as `http://localhost:11434/v1` is, or without."""
        base = self.base(upstream)
        folder = urlsplit(base).path
        versioned = re.search(r"/v\d+(?:alpha|beta)?(?:/openai)?$", folder)
        # OpenAI's clients add no version to the address in its variable, whatever that ends in.
        whole = folder and not upstream and self.variables[self.address_variable] != "{url}"
        return base + (path[path.index("/", 1) :] if versioned or whole else path)


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip()


PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider(
            "anthropic",
            "https://api.anthropic.com",
            "ANTHROPIC_BASE_URL",
            {"ANTHROPIC_API_KEY": ("x-api-key", "{}"), "ANTHROPIC_AUTH_TOKEN": _BEARER},
            generating="POST /v1/messages",
            informing="POST /v1/messages/count_tokens|GET /v1/models",
            variables={"ANTHROPIC_BASE_URL": "{url}", "ANTHROPIC_API_KEY": "{token}"},
        ),
        Provider(
            "openai",
            "https://api.openai.com",
            "OPENAI_BASE_URL",
            {"OPENAI_API_KEY": _BEARER},
            generating="POST /v1/(?:chat/completions|responses|responses/compact)",
            informing="GET /v1/models",
            variables={
                "OPENAI_BASE_URL": "{url}/v1",
                "OPENAI_API_BASE": "{url}/v1",
                "OPENAI_API_KEY": "{token}",
            },
        ),
        Provider(
            "gemini",
            "https://generativelanguage.googleapis.com",
            "GOOGLE_GEMINI_BASE_URL",
            dict.fromkeys(["GEMINI_API_KEY", "GOOGLE_API_KEY"], ("x-goog-api-key", "{}")),
            generating=f"POST /v1(?:beta)?/models/{_MODEL}:(?:generateContent|streamGenerateContent)",
            informing=f"POST /v1(?:beta)?/models/{_MODEL}:countTokens|GET /v1beta/models",
            variables={"GOOGLE_GEMINI_BASE_URL": "{url}", "GEMINI_API_KEY": "{token}"},
        ),
    )
}
KEY_VARIABLES = tuple(name for provider in PROVIDERS.values() for name in provider.key_headers)


def check_upstream(upstream: str, source: str = "--upstream") -> None:
    """The address is stored with the run, so it may hold no secret, and a refusal does not repeat it."""
    try:
        parts = urlsplit(upstream)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or not re.fullmatch(r"[!-~]+", upstream) or re.search("[@?#]", upstream):
        raise SpikeError(
            "usage",
            f"{source} takes an http or https address with no user name, password or query.",
            "Write it like http://localhost:11434, and put any key in the provider's variable.",
        )


def usable(spoken: Sequence[Provider], upstream: str | None) -> list[Provider]:
    """Those that home can serve: it has their key, or another server, which may need none."""
    found = [each for each in spoken if upstream or each.gateway or each.key(upstream)]
    if not found:
        names = " or ".join(each.key_variable(upstream) for each in spoken)
        remedy = (
            "Export it, or pass --upstream URL for a server that needs no key. "
            "A subscription has no key: log in on the host instead, as `remote-spike doctor TARGET` shows."
        )
        raise SpikeError("no_key", f"--relay needs {names}, which is not set here.", remedy)
    for each in found:
        if each.gateway and not upstream:
            check_upstream(each.gateway, each.address_variable)
        if not re.fullmatch(r"[ -~]*", each.key(upstream)):
            detail = f"{each.key_variable(upstream)} holds a character that no key has."
            raise SpikeError("no_key", detail, "Export it again.")
    return found
