# shellcheck shell=sh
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
    record cargo "$@"
    ;;
esac
