"""What a fresh environment must know of each package manager: see `fresh`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from remote_spike.portable.paths import basename


@dataclass(frozen=True)
class Installer:
    """Paths are those under a home directory."""

    # Its files of settings for indexes, each with a variable that may name another file in its place.
    settings: Mapping[str, str] = field(default_factory=dict)
    login_files: Sequence[str] = ()  # settings that hold nothing else
    stores: Sequence[str] = ()  # those of `Runtime.under_home` that it installs into
    # Variables that would lead out of a fresh environment. An empty one is removed.
    variables: Mapping[str, str] = field(default_factory=dict)
    download_caches: Sequence[str] = ()  # variables, for folders that no test needs
    # Patterns for the paths of files that name dependencies, each with one for the parts that do.
    # Lockfiles, and the manifests that are read by key, need not be listed.
    declared_in: Mapping[str, str] = field(default_factory=dict)
    # A pattern for an installed package's path. If it has no `version`, the path is of JSON that has.
    installed: str = ""


_LINES = r"(?m)^[ \t]*[^#\s].*?(?=\s+#|\s*$)"
INSTALLERS = (
    Installer(
        settings={
            ".config/pip/pip.conf": "PIP_CONFIG_FILE",
            ".pip/pip.conf": "",
            "Library/Application Support/pip/pip.conf": "",
            ".config/uv/uv.toml": "UV_CONFIG_FILE",
            ".config/pypoetry/config.toml": "",
        },
        login_files=(".config/pypoetry/auth.toml",),
        stores=(
            *(".local/lib", "Library/Python", ".local/share/virtualenvs"),
            *(".cache/pypoetry/virtualenvs", "Library/Caches/pypoetry/virtualenvs"),
        ),
        variables={"VIRTUAL_ENV": "", "PYTHONPATH": ""},
        download_caches=("PIP_CACHE_DIR", "UV_CACHE_DIR"),
        declared_in={
            r"(?:[\w.-]*(?:requirements|constraints)[\w.-]*|requirements/[^/]+)\.(?:txt|in)": _LINES,
            r"Pipfile|environment\.ya?ml": _LINES,
            r"setup\.py": r"(?is)require\w*['\"]?\s*[=:]\s*[\[{(].*?[\]})]\s*(?:,\s*\w+\s*=|,?\s*\)|\n\w)",
        },
        installed=r"(?<!_vendor/)(?P<name>[^/]+)-(?P<version>[^/-]+)\.dist-info/METADATA",
    ),
    Installer(
        settings={".npmrc": "NPM_CONFIG_USERCONFIG", ".yarnrc": "", ".yarnrc.yml": "", ".bunfig.toml": ""},
        stores=(
            *(".cache/node/corepack", ".cache/ms-playwright"),
            *(f"Library/Caches/{name}" for name in ("node/corepack", "ms-playwright", "Cypress")),
        ),
        variables={"NODE_PATH": "", "COREPACK_HOME": "", "npm_config_store_dir": "{home}/.pnpm-store"},
        download_caches=("npm_config_cache",),
        installed=r"node_modules/(?P<name>(?:@[^/]+/)?[^/.][^/]*)/package\.json",
    ),
    Installer(
        settings={".config/go/env": "GOENV", "Library/Application Support/go/env": ""},
        variables={"GOPATH": "{home}/go", "GOMODCACHE": "{home}/go/pkg/mod"},
        download_caches=("GOCACHE",),
        installed=r"pkg/mod/cache/download/(?P<name>.+)/@v/(?P<version>[^/]+)\.zip",
    ),
    Installer(
        settings={".cargo/config.toml": "", ".cargo/config": ""},
        login_files=(".cargo/credentials.toml", ".cargo/credentials"),
        variables={"CARGO_HOME": ""},
        installed=r"registry/cache/[^/]+/(?P<name>[^/]+?)-(?P<version>\d+\.\d+\.\d+[^/]*)\.crate",
    ),
    Installer(
        settings={".gemrc": "", ".bundle/config": ""},
        stores=(".gem/ruby", ".local/share/gem/ruby"),
        variables={"GEM_HOME": "{home}/.gems", "GEM_PATH": ""},
        declared_in={r"Gemfile": _LINES, r"[^/]+\.gemspec": r"add_\w*dependency.*"},
        installed=r"specifications/(?P<name>[^/]+?)-(?P<version>\d[^/]*)\.gemspec",
    ),
    Installer(
        settings={".m2/settings.xml": "", ".gradle/gradle.properties": "", ".gradle/init.gradle": ""},
        stores=(".m2/repository", ".nuget/packages"),
        # Java asks the system for the home directory, whatever HOME says.
        variables={"MAVEN_OPTS": "-Duser.home={home}", "GRADLE_USER_HOME": "{home}/.gradle"},
        installed=r"(?:\.m2/repository|files-2\.1)/(?P<name>.+?)/(?P<version>\d[^/]*)/.*\.jar",
    ),
    Installer(
        settings={".config/composer/config.json": ""},
        login_files=(".config/composer/auth.json",),
        download_caches=("COMPOSER_CACHE_DIR",),
    ),
)
# The variables that say where packages come from, and how to get there.
INDEX_VARIABLE = re.compile(
    r"(?i)(?:PIP|UV|POETRY|PDM|NPM_CONFIG|YARN|COREPACK|CARGO|BUNDLE|COMPOSER)_.*"
    r"(?:INDEX|REGISTR|REPOSITOR|LINKS|MIRROR|PROXY|CERT|CAFILE|TRUSTED|SSL|TLS|AUTH|HTTP_BASIC|LINK_MODE).*"
    r"|GO(?:NO)?(?:PROXY|SUMDB)|GOPRIVATE|GOINSECURE|(?:HTTPS?|ALL|NO)_PROXY"
    r"|\w+_(?:CA_BUNDLE|CA_CERTS|CERT_FILE|CERT_DIR|CAINFO)"
)
_DECLARING = [
    (re.compile(name), part) for installer in INSTALLERS for name, part in installer.declared_in.items()
]


def declaring_pattern(path: str) -> str | None:
    """The pattern for the parts of this file that name dependencies, if it is one of `declared_in`."""
    names = (basename(path), "/".join(path.split("/")[-2:]))
    return next((part for name, part in _DECLARING if any(map(name.fullmatch, names))), None)
