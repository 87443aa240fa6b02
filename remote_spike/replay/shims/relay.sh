#!/bin/sh
# Stands on PATH under a program's name. Restores what the command overwrote, or keeps a runner's output.

name=${0##*/}
here=${0%/*}

# Leave PATH first: a version manager's own shim searches it again, and would come back here for ever.
rest="$PATH:"
PATH=
while [ -n "$rest" ]; do
    [ "${rest%%:*}" = "$here" ] || PATH="$PATH${PATH:+:}${rest%%:*}"
    rest=${rest#*:}
done

if [ -n "$SPIKE_NESTED" ] || [ -z "$SPIKE_OUT" ] || [ -z "$SPIKE_PROBE" ]; then
    exec "$name" "$@"
fi

# Through a file, since a pipe would stay open for as long as any process that a test left behind.
record() {
    export SPIKE_NESTED=1
    report="$SPIKE_OUT/$name-$$.txt"
    "$name" version >"$report" 2>/dev/null
    "$name" "$@" >>"$report" 2>&1
    status=$?
    tail -n +2 "$report"
    exit "$status"
}

case $name in
go)
    if [ "$1" = -C ] && [ "$3" = test ]; then
        cd "$2" && shift 2
    fi
    if [ "$1" = test ]; then
        case " $* " in *" -c "* | *" -list"* | *" -bench"*) exec go "$@" ;; esac
        shift
        if [ "$1" = -C ]; then
            cd "$2" && shift 2
        fi
        for argument; do
            shift
            [ "$argument" = -failfast ] || set -- "$@" "$argument"
        done
        record test -v -count=1 "$@"
    fi
    ;;
cargo)
    case " $* " in
    *" --no-run "* | *" --list "* | *" --message-format"* | *" --format"*) ;;
    " test "* | " t "* | " +"*" test "* | " -"*" test "*)
        # Quiet output names no tests, and verbose output names no files. One red target hides the rest.
        unset every
        for argument; do
            shift
            case $argument in
            -q | --quiet | -v | -vv | --verbose | --no-fail-fast) ;;
            test | t) set -- "$@" "$argument" ${every-"--no-fail-fast"} && every= ;;
            *) set -- "$@" "$argument" ;;
            esac
        done
        export CARGO_TERM_QUIET=false CARGO_TERM_VERBOSE=false
        record "$@"
        ;;
    esac
    ;;
node)
    case $NODE_OPTIONS in
    *"$SPIKE_PROBE/preload.cjs"*) ;;
    *) export NODE_OPTIONS="--require \"$SPIKE_PROBE/preload.cjs\" $NODE_OPTIONS" ;;
    esac
    ;;
*)
    case $PYTHONPATH in
    "$SPIKE_PROBE/python" | "$SPIKE_PROBE/python:"*) ;;
    *) export PYTHONPATH="$SPIKE_PROBE/python${PYTHONPATH:+:$PYTHONPATH}" ;;
    esac
    ;;
esac
exec "$name" "$@"
