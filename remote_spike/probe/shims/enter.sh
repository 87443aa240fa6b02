# shellcheck shell=sh
# Sourced at the top of the tree, just before the test command. Starts no process.
# Each runner's part in enter/ follows this text.

pwd -P >"$SPIKE_OUT/root"
read -r SPIKE_ROOT <"$SPIKE_OUT/root"
unset SPIKE_NESTED
export SPIKE_ROOT SPIKE_PROBE SPIKE_OUT
export GIT_CONFIG_SYSTEM="${GIT_CONFIG_SYSTEM:-$SPIKE_PROBE/gitconfig}"
# mise trusts a project by its path, and a copy may have another.
export MISE_TRUSTED_CONFIG_PATHS="$SPIKE_ROOT"
export SPIKE_JUNIT="$SPIKE_OUT/junit.xml"

# A relay stands in front of a program only if that exists, so that `command -v` keeps telling the truth.
for relay in "$SPIKE_PROBE"/relay/*; do
    if command -v "${relay##*/}" >/dev/null 2>&1; then
        PATH="$relay:$PATH"
    fi
done
export PATH
