# shellcheck shell=sh
export PYTHONPATH="$SPIKE_PROBE/python${PYTHONPATH:+:$PYTHONPATH}"

# For a pytest that our plug-in does not reach; the plug-in takes it out again. pytest expands the variable.
# shellcheck disable=SC2016
export SPIKE_PYTEST_FALLBACK='--junitxml=$SPIKE_OUT/pytest.xml --override-ini=junit_family=xunit1'
export PYTEST_ADDOPTS="$SPIKE_PYTEST_FALLBACK${PYTEST_ADDOPTS:+ $PYTEST_ADDOPTS}"

# tox passes on only the variables that it is told to, under whichever name its settings have.
spike_passed='SPIKE_*,PYTHON*,PYTEST_ADDOPTS,GIT_*,TZ'
for spike_table in testenv env_run_base tool.tox.env_run_base; do
    TOX_OVERRIDE="$spike_table.pass_env+=$spike_passed${TOX_OVERRIDE:+;$TOX_OVERRIDE}"
done
export TOX_OVERRIDE
