# shellcheck shell=sh
case $PYTHONPATH in
"$SPIKE_PROBE/python" | "$SPIKE_PROBE/python:"*) ;;
*) export PYTHONPATH="$SPIKE_PROBE/python${PYTHONPATH:+:$PYTHONPATH}" ;;
esac
