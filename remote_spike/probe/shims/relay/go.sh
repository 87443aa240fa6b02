# shellcheck shell=sh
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
    record go test -v -count=1 "$@"
fi
