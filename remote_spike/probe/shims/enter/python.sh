# shellcheck shell=sh
export PYTHONPATH="$SPIKE_PROBE/python${PYTHONPATH:+:$PYTHONPATH}"

# For a pytest that our plug-in does not reach; the plug-in takes it out again. pytest expands the variable.
# shellcheck disable=SC2016
export SPIKE_PYTEST_FALLBACK='--junitxml=$SPIKE_OUT/pytest.xml --override-ini=junit_family=xunit1'
export PYTEST_ADDOPTS="$SPIKE_PYTEST_FALLBACK${PYTEST_ADDOPTS:+ $PYTEST_ADDOPTS}"

# tox passes on only the variables that it is told to, under whichever name its settings have.
spike_passed='SPIKE_*,PYTHON*,PYTEST_ADDOPTS,GIT_*,TZ'
if [ -e tox.ini ] || [ -e setup.cfg ]; then
    export TOX_OVERRIDE="testenv.pass_env+=$spike_passed${TOX_OVERRIDE:+;$TOX_OVERRIDE}"
fi
