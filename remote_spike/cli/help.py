"""`--help` without typer's notation for types and ranges, such as `<str>`, `[x>=1]` and `{FILE}`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from typer.core import TyperCommand, TyperGroup


class _Plain:
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        pieces = super().collect_usage_pieces(ctx)  # type: ignore[misc]
        return [piece.replace("{", "").replace("}", "") for piece in pieces]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        for parameter in ctx.command.get_params(ctx):
            _make_plain(parameter, ctx)
        super().format_help(ctx, formatter)  # type: ignore[misc]


class PlainCommand(_Plain, TyperCommand):
    pass


class PlainGroup(_Plain, TyperGroup):
    pass


def _make_plain(parameter: Any, ctx: Any) -> None:
    """Rewrite a parameter for display. Nothing is parsed once help is shown, so its range can go."""
    is_flag = getattr(parameter, "is_flag", False)
    if parameter.metavar == "N" and parameter.max:
        parameter.help += f" At most {parameter.max}."
    if parameter.default is not None and not is_flag:
        parameter.help += f" Default: {'here' if parameter.default == Path() else parameter.default}."
    parameter.min, parameter.max, parameter.show_default = None, None, False
    is_bare = is_flag or parameter.param_type_name == "argument"
    value = "" if is_bare else parameter.display_type_rich(ctx).strip("<>")
    parameter.display_type_rich = lambda ctx: value
