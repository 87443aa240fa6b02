# Stands on PATH under a program's name. Restores what the command overwrote, or keeps a runner's output.
# The parts in relay/ of that program's runners follow this text, and then the program is run.

name=${0##*/}

# Leave PATH first: a version manager's own shim searches it again, and would come back here for ever.
PATH=$others

if [ -n "$SPIKE_NESTED" ] || [ -z "$SPIKE_OUT" ] || [ -z "$SPIKE_PROBE" ]; then
    exec "$name" "$@"
fi

# record RUNNER ARGUMENT...
# Through a file, since a pipe would stay open for as long as any process that a test left behind.
record() {
    export SPIKE_NESTED=1
    report="$SPIKE_OUT/$1-$$.txt"
    shift
    echo "$("$name" version 2>/dev/null)" >"$report"
    "$name" "$@" >>"$report" 2>&1
    status=$?
    tail -n +2 "$report"
    exit "$status"
}
