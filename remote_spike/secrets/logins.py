"""Logins inside URLs, as in `https://name:password@server`."""

from __future__ import annotations

import re
from urllib.parse import unquote

_IN_URL = re.compile(r"(?<=://)(?:[^/@\s:]*:)?([^/@\s]*)@")


def in_urls(text: str) -> list[str]:
    """Each password, or each token that stands alone, as it is written and as it is meant."""
    return list(dict.fromkeys(form for found in _IN_URL.findall(text) for form in (found, unquote(found))))


def without_url_logins(text: str) -> str:
    return _IN_URL.sub("", text)
