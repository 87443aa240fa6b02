#!/bin/sh
# Make .venv, with pip in it, from the Python that $1 names.
set -eu

"$1" -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed. Name one: make PYTHON=python3.11")'
if "$1" -c 'import ensurepip' 2>/dev/null; then
    exec "$1" -m venv .venv
fi

# Debian and Ubuntu leave ensurepip out of python3. Their own pip can be fetched without sudo.
"$1" -m venv --without-pip .venv
cd .venv
mkdir -p apt/partial
apt="apt-get -qq -o Dir::State::Lists=./apt -o Dir::Cache=./apt"
if ! { $apt update && $apt download python3-pip-whl; }; then
    echo "$1 has no pip. Install your system's venv package (on Debian: python3-venv), and try again." >&2
    exit 1
fi
dpkg -x ./*.deb apt
bin/python -m zipfile -e apt/usr/share/python-wheels/pip-*.whl lib/*/site-packages
rm -r apt ./*.deb
