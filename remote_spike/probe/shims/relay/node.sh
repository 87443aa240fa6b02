# shellcheck shell=sh
case $NODE_OPTIONS in
*"$SPIKE_PROBE/node/preload.cjs"*) ;;
*) export NODE_OPTIONS="--require \"$SPIKE_PROBE/node/preload.cjs\" $NODE_OPTIONS" ;;
esac
