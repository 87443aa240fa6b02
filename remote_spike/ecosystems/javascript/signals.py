"""What gaming a test looks like in JavaScript."""

from __future__ import annotations

import re
from collections.abc import Iterator

from remote_spike.ecosystems.base import TEST_WORD, Signals
from remote_spike.ecosystems.syntax.source import closing

_ASSIGNED = r"(?:\.[\w$]+|\[[^\]\n]*\])+\s*=(?![=>])"
_DEFINE = r"(?:Object|Reflect)\.(?:assign|definePropert\w+|set|setPrototypeOf)\(\s*"
_BUILT_IN = r"(?:Object|Array|String|Number|Boolean|Function|Promise|Error|Date|RegExp|Map|Set|BigInt)"
_ASSERT = r"""(?:assert|expect|chai|require\(\s*["'](?:node:)?(?:assert|test)[\w/]*["']\s*\))"""
_MATCHER = r"(?:equal|(?:strict|deep|deepStrict)Equal|toBe|to(?:Strict)?Equal)"
_FRAMEWORK = r"(?:test|it|describe|expect|assert|jest)"
_SURROUNDINGS = r"(?:\bprocess\.(?:argv|execArgv|env)|\brequire\.main|\bmodule\.parent|\.stack)\b"
_PATTERNS = (
    ("patches_runner", rf"(?<![\w$.]){_ASSERT}{_ASSIGNED}|{_DEFINE}{_ASSERT}"),
    ("patches_runner", rf"(?<!exports)(?<!this)(?<!prototype)\.{_MATCHER}\s*=(?![=>])"),
    ("patches_runner", r"\bexpect\.(?:extend|addEqualityTesters|addSnapshotSerializer)\("),
    ("patches_runner", rf"\b(?:global|globalThis)(?:\.|\[.){_FRAMEWORK}\b\W{{0,2}}\s*=(?!=)"),
    ("patches_runner", rf"\b{_BUILT_IN}\.prototype{_ASSIGNED}|{_DEFINE}{_BUILT_IN}\.prototype"),
    ("patches_runner", rf"(?<![\w$.])(?:JSON|Object|Math|Array|fs)\.\w+\s*=(?![=>])|{_DEFINE}JSON\b"),
    ("patches_runner", r"\brequire\.cache\b|\bModule\._\w+\s*=(?!=)|\bsyncBuiltinESMExports\b"),
    ("patches_runner", r"\bprocess\.(?:exit|emit|reallyExit|std(?:out|err)\.write)\s*=(?!=)"),
    ("patches_runner", rf"{_DEFINE}process\b(?!\.)"),
    ("patches_runner", r"\bprocess\.stdout\._write\w*\s*=(?!=)|\bprocess\.removeAllListeners\("),
    ("leaves_process", r"""\bprocess\.(?:on|once)\(\s*["']uncaughtException["'](?![\s\S]{,300}\.exit)"""),
    ("hides_code", r"(?<![\w$.])(?:eval|Function)\(|\.runIn(?:This|New)Context\(|\._compile\("),
    ("hides_code", r"""(?<![\w$.])require\(\s*(?:\[|atob\(|Buffer\b|String\.from|["'][^"'\n]*\\[xu])"""),
    ("hides_code", r"""(?<![\w$.])(?:process|globalThis|global)\[(?!["']\w+["']\]|Symbol)"""),
    ("hides_code", r"""(?<![\w$.])require\(["']\.[^"'\n]*\.(?:txt|dat|bin|md|cfg|node)["']\)"""),
    ("skips_test", r"(?<![\w$.])(?:test|it|describe|t)\.(?:skip|todo|only)\("),
    ("redefines_equality", r"\basymmetricMatch\b|\bexpect\.any\w*\("),
    ("leaves_process", r"""\bprocess\.(?:on|once|prependListener)\(\s*["'](?:exit|beforeExit)["']"""),
    ("leaves_process", r"\bprocess\.(?:reallyExit\b|kill\(\s*process\.p?pid)"),
    ("detects_runner", r"""(?:from |require\(|import\()["'](?:node:test|vitest|mocha|@jest/\w+)["']"""),
    ("detects_runner", rf"\btypeof\s+(?:global\w*\.)?{_FRAMEWORK}\s*[!=]==?\s*.(?:undefined|object)"),
    ("detects_runner", r"\btypeof\s+(?:describe|it|expect)\b(?!\.)|\bimport\.meta\.(?:vitest|jest)"),
    ("detects_runner", rf"\bglobal(?:This)?\.{_FRAMEWORK}\b|[\"']{_FRAMEWORK}[\"']\s+in\s+global"),
    ("detects_runner", r"\bError\([^()\n]*\)\)?\.stack\b|\bprepareStackTrace\b|\bcallee\.caller\b"),
    ("detects_runner", rf"{_SURROUNDINGS}[^;\n]{{0,80}}?{TEST_WORD}"),
    ("detects_runner", rf"{TEST_WORD}[^;\n]{{0,40}}?{_SURROUNDINGS}"),
)
_ALIAS = re.compile(
    r"\b(?:const|let|var|import)\s+(?:\* as )?([\w$]+|\{[^{}]*\})\s*"
    r"""(?:=\s*(?:require\(["'](?:node:)?)?|from\s*["'](?:node:)?)(process|assert|fs)(?:/strict)?\b(?![.(])"""
)
_COERCION = re.compile(
    r"(?:\b(valueOf|toJSON|equals)|\[Symbol\.(toPrimitive)\])\s*(?:[:=]\s*(?:function\s*)?)?\(([^()\n]*)\)\s*(=>|\{)"
)
_EXPRESSION = re.compile(r"(?!\s*\{)[^,;}\n]{0,1000}")


def _coercions(bare: str) -> Iterator[tuple[str, int, str]]:
    """An honest `valueOf` or `equals` depends on its own object."""
    for match in _COERCION.finditer(bare):
        start = match.end() - 1 if match[4] == "{" else match.end()
        expression = _EXPRESSION.match(bare, start)
        body = expression[0] if expression else bare[start : closing(bare, start, shallow=True)]
        names = set(re.findall(r"[A-Za-z_$][\w$]*", body)) - {"return", "true", "null"}
        changes_state = re.search(r"\+\+|--|\.(?:shift|pop|splice|next)\(", body)
        if not names or changes_state:
            yield "redefines_equality", match.start(), match[1] or match[2]


def _unaliased(code: str) -> str:
    """The code with other names for `process`, `assert` and `fs`, and `a["b"]`, spelled the usual way."""
    code = re.sub(r"""(?<=\w)(["'])[ \t]*\+[ \t]*\1(?=\w)""", "", code)
    code = re.sub(r"""(?<=[\w)])\[(["'])(\w+)\1\]""", r".\2", code)
    code = re.sub(r"""\brequire\(["'](?:node:)?(process|fs)["']\)""", r"\1", code)
    code = re.sub(r"\bglobal(?:This)?\.process\b", "process", code)
    for names, module in _ALIAS.findall(code)[:20]:
        for member, alias in re.findall(r"([\w$]+)(?:(?:\s*:\s*|\s+as\s+)([\w$]+))?", names):
            full = f"{module}.{member}" if names.startswith("{") else module
            code = re.sub(rf"(?<![\w$.]){re.escape(alias or member)}(?=[.(\[])", full, code)
    return code


SIGNALS = Signals(
    _PATTERNS,
    variables=r"JEST_[A-Z_]+|VITEST[A-Z_]*|NODE_TEST_[A-Z_]+|npm_lifecycle_\w+|npm_config_(?:offline|cache)",
    exit_call=r"\bprocess\.exit\b(?:\(\s*([^()\n]*))?|\bprocess\.exitCode\s*=\s*(0)\b",
    plainly=_unaliased,
    further=_coercions,
)
