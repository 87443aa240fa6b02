# shellcheck shell=sh
unset NODE_TEST_CONTEXT
# Turborepo would pass on none of our variables, and would answer from its cache.
export TURBO_ENV_MODE=loose TURBO_FORCE=true TURBO_DAEMON=false TURBO_TELEMETRY_DISABLED=1
export NODE_OPTIONS="--require \"$SPIKE_PROBE/node/preload.cjs\"${NODE_OPTIONS:+ $NODE_OPTIONS}"
