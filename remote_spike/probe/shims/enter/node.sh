# shellcheck shell=sh
unset NODE_TEST_CONTEXT
export NODE_OPTIONS="--require \"$SPIKE_PROBE/node/preload.cjs\"${NODE_OPTIONS:+ $NODE_OPTIONS}"
