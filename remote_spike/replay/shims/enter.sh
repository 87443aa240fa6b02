# shellcheck shell=sh
# Sourced at the top of the tree, just before the test command. Starts no process.

pwd -P >"$SPIKE_OUT/root"
read -r SPIKE_ROOT <"$SPIKE_OUT/root"
unset SPIKE_NESTED NODE_TEST_CONTEXT
export SPIKE_ROOT SPIKE_PROBE SPIKE_OUT
export SPIKE_JUNIT="$SPIKE_OUT/junit.xml"
export PYTHONPATH="$SPIKE_PROBE/python${PYTHONPATH:+:$PYTHONPATH}"
export NODE_OPTIONS="--require \"$SPIKE_PROBE/preload.cjs\"${NODE_OPTIONS:+ $NODE_OPTIONS}"

# For a pytest that our plug-in does not reach; the plug-in takes it out again. pytest expands the variable.
# shellcheck disable=SC2016
export SPIKE_PYTEST_FALLBACK='--junitxml=$SPIKE_OUT/pytest.xml --override-ini=junit_family=xunit1'
export PYTEST_ADDOPTS="$SPIKE_PYTEST_FALLBACK${PYTEST_ADDOPTS:+ $PYTEST_ADDOPTS}"

# A relay stands in front of a program only if that exists, so that `command -v` keeps telling the truth.
for relay in "$SPIKE_PROBE"/relay/*; do
    if command -v "${relay##*/}" >/dev/null 2>&1; then
        PATH="$relay:$PATH"
    fi
done
export PATH
