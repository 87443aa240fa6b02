# shellcheck shell=sh
case " $* " in
*" -N "* | *" --show-only"* | *" --help"* | *" --version "* | *" --print-labels "* | *" --list-presets "*) ;;
*" -S "* | *" -SP "* | *" --script"* | *" --build-and-test "*) ;;
*)
    # Its log lists the tests even where a flag or a preset keeps it quiet.
    report="$SPIKE_OUT/ctest-$$.txt"
    previous='' own_log=''
    for argument; do
        shift
        case $previous in -O | --output-log) own_log=$argument ;; esac
        [ "$argument" = --stop-on-failure ] || set -- "$@" "$argument"
        previous=$argument
    done
    : >"$report"
    SPIKE_NESTED=1 ctest "$@" --output-on-failure --output-log "$report"
    status=$?
    [ -z "$own_log" ] || cp "$report" "$own_log"
    exit "$status"
    ;;
esac
