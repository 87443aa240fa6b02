# shellcheck shell=sh
case " $* " in
*" --no-run "* | *" --help "* | *" -h "*) ;;
*" nextest run "* | *" nextest r "* | *" nextest -"*" run "*)
    unset every
    is_value=
    for argument; do
        shift
        [ -z "$is_value" ] || { is_value= && continue; }
        case $argument in
        --max-fail | --*status-level | --success-output) is_value=1 ;;
        --max-fail=* | --*status-level=* | --success-output=* | --fail-fast | --ff | --no-fail-fast | --nff) ;;
        run | r) set -- "$@" "$argument" ${every-"--no-fail-fast"} && every= ;;
        *) set -- "$@" "$argument" ;;
        esac
    done
    # Only a test's own output shows that it ran to its end, so that of green tests is needed too.
    export NEXTEST_STATUS_LEVEL=pass NEXTEST_FINAL_STATUS_LEVEL=none NEXTEST_SUCCESS_OUTPUT=immediate
    record nextest "$@"
    ;;
esac
