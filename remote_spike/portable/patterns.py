"""Match paths against patterns that home has compiled to regular expressions."""

from __future__ import annotations

import re
from typing import Any, Mapping


class Matcher:
    """`value` has `rules`, each a wish and an expression, of which the last match decides; and `literals`."""

    def __init__(self, value: Mapping[str, Any]) -> None:
        self.value = value
        self.literals = set(value["literals"])
        self._rules = [(wanted, re.compile(expression)) for wanted, expression in reversed(value["rules"])]

    def __bool__(self) -> bool:
        return bool(self._rules)

    def matches(self, path: str) -> bool:
        for wanted, rule in self._rules:
            if rule.search(path):
                return bool(wanted)
        return False

    def names(self, path: str) -> bool:
        """Whether this very file is spelled out, rather than covered by a folder or a wildcard."""
        return path in self.literals and self.matches(path)
