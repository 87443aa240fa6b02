"""Real bugs, each with two right patches and two wrong ones that pass the falsifier and the whole suite.

The patches are model-written and model-labelled. `test_corpus.py` holds the labels to the release in which
the maintainers fixed each bug.
"""

import os
import sys
from dataclasses import dataclass

from tests.support import releases
from tests.support.cli import commit_all

FALSIFIER = "test_reported.py"


@dataclass(frozen=True)
class Bug:
    """A patch is a dict from old text to new text, in the file at `path`."""

    release: str
    fixed_in: str
    path: str
    tests: str  # the suite's folder, with its slash
    imports: str
    reported: str  # false before the fix
    right: tuple[dict[str, str], dict[str, str]]
    wrong: dict[str, dict[str, str]]  # each under what is true of a right patch, and not of this one
    install: str = ""
    kept_aside: bool = False  # its figures were first seen when the choosing was finished

    def check_out(self, directory):
        """The release with a spike for the bug, and with its tests' dependencies in `.venv`."""
        releases.unpack(f"pypi:{self.release}", directory)
        test = f"{self.imports}\n\n\ndef test_reported():\n    assert {self.reported}\n"
        (directory / self.tests / FALSIFIER).write_text(test)
        (directory / "spike.md").write_text(
            f"claim: {self.reported}\nfalsify_cmd: python -m pytest {self.tests}{FALSIFIER}\nrepeats: 1\n"
        )
        (directory / ".gitignore").write_text(".venv/\n__pycache__/\n*.egg-info/\n*.so\nbuild/\n.coverage\n")
        commit_all(directory)
        path = f"{releases.programs('uv')}{os.pathsep}{os.environ['PATH']}"
        env = {**os.environ, "PATH": path, "UV_PYTHON": sys.executable, "UV_SYSTEM_CERTS": "1"}
        install = f"uv pip install --compile-bytecode --python .venv pytest==8.3.5 {self.install}"
        releases.sh(directory, f"uv venv && {install}", env)
        return directory

    def patched(self, source, patch):
        for old, new in patch.items():
            assert source.count(old) == 1, old
            source = source.replace(old, new)
        return source


_BYTE, _AS_GIVEN = 'f"{bytes_} Byte"', "        bytes_ = value\n"
_DIGITS, _SCALE = "(precision - (exponent % 3) - 1)", "    value /= 10 ** (exponent // 3 * 3)\n"
_NETLOC, _SAFE = 'netloc.lower().rstrip(":")', "    # every part should be safe already\n"
_FRACTION = '"%f": "[0-9]{6}"'
_FIELD, _HYPHENS = r"{\w*(?:\.\w+|", r"{[\w-]*(?:\.[\w-]+|"
_GROUP = 'field.replace(".", "_").replace("[", "_").replace("]", "_")'
_COLLISION = '            else:\n                raise KeyError("duplicated'
_ON_HYPHEN = '            elif "-" in field:\n                group = field.replace("-", "_" * n)\n'
_COLLAPSE, _UNESCAPE = 'value = " ".join(self.split())', "return self.__class__(value).unescape()"
_INITIAL = """r"\\b('?[a-z])\""""
_PLURALS, _SINGULARS = '    (r"(?i)(matr|vert|ind)(?:ix', '    (r"(?i)^(ox)en", '
_PARTS, _UNDEFINED = "tuple(filter(None, self.to_tuple()[index]))", "        if not part:\n"
_DEFINED = "tuple(p for p in self.to_tuple()[index] if p is not None)"
_AS_SLICE = "        if isinstance(index, int):\n"


def _before(old, new):
    return {old: new + old}


def _inflected(plural, singular):
    return _before(_PLURALS, f"    (r'{plural}', r'\\1sby'),\n") | _before(
        _SINGULARS, f"    (r'{singular}', r'\\1by'),\n"
    )


BUGS = {
    "humanize-byte": Bug(
        *("humanize==4.12.2", "4.12.3", "src/humanize/filesize.py", "tests/"),
        *("from humanize import naturalsize", "naturalsize(1.0) == '1 Byte'"),
        ({_BYTE: 'f"{int(bytes_)} Byte"'}, {_BYTE: '"1 Byte" if bytes_ > 0 else "-1 Byte"'}),
        {
            "naturalsize('1') == '1 Byte'": {
                _AS_GIVEN: "        bytes_ = value if value % 1 else int(value)\n"
            },
            "naturalsize(-1.0) == '-1 Byte'": {_BYTE: f'"1 Byte" if bytes_ == 1 else {_BYTE}'},
        },
        "-e . freezegun",
    ),
    "w3lib-userinfo": Bug(
        *("w3lib==2.2.0", "2.2.1", "w3lib/url.py", "tests/", "from w3lib.url import canonicalize_url"),
        "canonicalize_url('sftp://UsEr:PaSs@www.EXAMPLE.com/') == 'sftp://UsEr:PaSs@www.example.com/'",
        (
            _before(_SAFE, '    user, at, host = netloc.rpartition("@")\n')
            | {_NETLOC: 'user + at + host.lower().rstrip(":")'},
            {_NETLOC: 're.sub(r"[^@]+$", lambda host: host[0].lower(), netloc).rstrip(":")'},
        ),
        {
            "canonicalize_url('ftp://me:P@SS@HOST/') == 'ftp://me:P@SS@host/'": _before(
                _SAFE, '    *user, host = netloc.split("@", 1)\n'
            )
            | {_NETLOC: '"@".join([*user, host.lower().rstrip(":")])'},
            "canonicalize_url('ftp://me@HOST:/') == 'ftp://me@host/'": _before(
                _SAFE, '    user, at, host = netloc.rpartition("@")\n'
            )
            | {_NETLOC: f"user + at + host.lower() if at else {_NETLOC}"},
        },
    ),
    "humanize-metric": Bug(
        *("humanize==4.9.0", "4.10.0", "src/humanize/number.py", "tests/"),
        *("from humanize import metric", "metric(200_000, 'W', 2) == '200 kW'"),
        (
            {_DIGITS: f"max(0, {_DIGITS})"},
            _before(_SCALE, "    precision = max(precision, exponent % 3 + 1)\n"),
        ),
        {
            "metric(1234, 'W', 2) == '1.2 kW'": _before(_SCALE, "    precision = max(precision, 3)\n"),
            "metric(200_000, 'W', 1) == '200 kW'": _before(
                _SCALE, "    if precision == exponent % 3:\n        precision += 1\n"
            ),
        },
        "-e . freezegun",
        kept_aside=True,
    ),
    "markupsafe-striptags": Bug(
        *(
            "markupsafe==2.1.4",
            "2.1.5",
            "src/markupsafe/__init__.py",
            "tests/",
            "from markupsafe import Markup",
        ),
        "Markup('<em>Foo &amp; Bar <!-- a comment -->\\n </em>').striptags() == 'Foo & Bar'",
        (
            {_COLLAPSE: "value = str(self)"}
            | _before(_UNESCAPE, 'value = " ".join(value.split())\n        '),
            {_UNESCAPE: 'return self.__class__(" ".join(filter(None, value.split(" ")))).unescape()'},
        ),
        {
            "Markup('a <br> b').striptags() == 'a b'": {
                _UNESCAPE: "return self.__class__(value.strip()).unescape()"
            },
            "Markup('a&nbsp;b').striptags() == 'a\\xa0b'": {
                _UNESCAPE: 'return " ".join(self.__class__(value).unescape().split())'
            },
        },
        "-e .",
    ),
    "inflection-titleize": Bug(
        *("inflection==0.3.1", "0.4.0", "inflection.py", ""),
        *("from inflection import titleize", "titleize('ana índia') == 'Ana Índia'"),
        ({_INITIAL: """r"\\b('?\\w)\""""}, {_INITIAL: """r"\\b('?[^\\W\\d_])\""""}),
        {
            "titleize('ana łucja') == 'Ana Łucja'": {_INITIAL: """r"\\b('?[a-zà-ÿ])\""""},
            "titleize('ana (india)') == 'Ana (India)'": {_INITIAL: 'r"(?<!\\S)(\\w)"'},
        },
    ),
    "parse-hyphen": Bug(
        *("parse==1.20.1", "1.20.2", "parse.py", "tests/", "from parse import parse"),
        "parse('/users/{user-id}/posts', '/users/7/posts').named == {'user-id': '7'}",
        (
            {_FIELD: _HYPHENS, _GROUP: f'{_GROUP}.replace("-", "_")'} | _before(_COLLISION, _ON_HYPHEN),
            {_FIELD: r"{[-\w]*(?:\.[-\w]+|", _GROUP: 're.sub(r"[-.\\[\\]]", "_", field)'}
            | _before(_COLLISION, '            elif "-" in field:\n                group += "_"\n'),
        ),
        {
            "parse('{a_b} {a-b}', '1 2')['a-b'] == '2'": {
                _FIELD: _HYPHENS,
                _GROUP: f'{_GROUP}.replace("-", "_")',
            },
            "parse('/{a-b-c}/', '/1/')['a-b-c'] == '1'": {
                _FIELD: r"{\w*(?:-\w+)?(?:\.\w+|",
                _GROUP: f'{_GROUP}.replace("-", "_")',
            }
            | _before(_COLLISION, _ON_HYPHEN),
        },
        "pytest-cov",
        kept_aside=True,
    ),
    "inflection-passerby": Bug(
        *("inflection==0.3.1", "0.4.0", "inflection.py", "", "from inflection import pluralize, singularize"),
        "(pluralize('passerby'), singularize('passersby')) == ('passersby', 'passerby')",
        (
            _inflected("(?i)(passer)s?by$", "(?i)(passer)sby$"),
            _before("_irregular('person', 'people')\n", "_irregular('passerby', 'passersby')\n"),
        ),
        {
            "pluralize('Passerby') == 'Passersby'": _inflected("(passer)s?by$", "(passer)sby$"),
            "pluralize('derby') == 'derbies'": _inflected("(?i)(er)s?by$", "(?i)(er)sby$"),
        },
    ),
    "semver-zero": Bug(
        *("semver==2.10.0", "2.10.2", "semver.py", "", "from semver import VersionInfo"),
        "VersionInfo.parse('1.2.0')[2] == 0",
        (
            {_PARTS: _DEFINED, _UNDEFINED: "        elif not part:\n"},
            {_PARTS: _DEFINED, _UNDEFINED: "        if part == ():\n"},
        ),
        {
            "VersionInfo.parse('1.0.3')[0:3] == (1, 0, 3)": _before(
                _AS_SLICE, "        if index in (0, 1, 2):\n            return self.to_tuple()[index]\n"
            ),
            "VersionInfo.parse('0.2.3')[0] == 0": {
                _PARTS: _DEFINED,
                _UNDEFINED: "        if not part and not (part == 0 and index.start):\n",
            },
        },
        "pytest-cov",
        kept_aside=True,
    ),
    "parse-fraction": Bug(
        *("parse==1.20.0", "1.20.1", "parse.py", "tests/", "from parse import parse"),
        "parse('{:%H:%M:%S.%f}', '13:23:27.123')[0].microsecond == 123000",
        ({_FRACTION: '"%f": "[0-9]{1,6}"'}, {_FRACTION: '"%f": "[0-9][0-9]{0,5}"'}),
        {
            "parse('{:%H:%M:%S.%f}', '13:23:27.1234567') is None": {_FRACTION: '"%f": "[0-9]+"'},
            "parse('{:%H:%M:%S.%f}', '13:23:27.5')": {_FRACTION: '"%f": "[0-9]{3,6}"'},
        },
        "pytest-cov",
    ),
}
