# shellcheck shell=sh
# Runs before the command, and again in the relay, since the command may set these variables itself.
# RUBYOPT cannot hold a path with a space. A bare name is second best, since a test may replace RUBYLIB.
case $SPIKE_PROBE in
*[[:space:]]*) spike_shim=spike_minitest ;;
*) spike_shim=$SPIKE_PROBE/ruby/spike_minitest ;;
esac
case $spike_shim:$RUBYLIB in
/* | *"$SPIKE_PROBE/ruby"*) ;;
*) export RUBYLIB="$SPIKE_PROBE/ruby${RUBYLIB:+:$RUBYLIB}" ;;
esac
case $RUBYOPT in
*spike_minitest*) ;;
*) export RUBYOPT="-r$spike_shim${RUBYOPT:+ $RUBYOPT}" ;;
esac
