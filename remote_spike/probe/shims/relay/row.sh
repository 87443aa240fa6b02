# Stands in front of the program of a runner that is a row of the table. The row's values precede this text.
# It is found on PATH under that program's name, or is given the program's path in SPIKE_PROGRAM_PATH.

program=${SPIKE_PROGRAM_PATH:-${0##*/}}
unset SPIKE_PROGRAM_PATH
# We stay on PATH for what the program starts, unless a version manager's shim has come back to us.
if [ "$SPIKE_RELAYED" = "$program $*" ]; then
    PATH=$others
fi
export SPIKE_RELAYED="$program $*"
program=$(PATH=$others && command -v "$program" || echo "$program")

# Deno obeys NODE_OPTIONS, and our hook is for Node.js alone.
case ${program##*/} in deno) NODE_OPTIONS=${NODE_OPTIONS#*preload.cjs\"} ;; esac

place=$(printf '%s\n' "$@" | grep -nExm1 -e "$after")
[ -n "$after" ] || place=0
if [ -n "$SPIKE_NESTED" ] || [ -z "$SPIKE_OUT" ] || [ -z "$place" ]; then
    exec "$program" "$@"
fi

export SPIKE_NESTED=1
out="$SPIKE_OUT/$row-$$"
mkdir "$out"
: >"$out.began"
count=$#
number=0
while [ "$number" -le "$count" ]; do
    if [ "$number" = "${place%%:*}" ]; then
        eval "set -- \"\$@\" $adds ${SPIKE_CACHE:+$offline}"
    fi
    [ "$number" = "$count" ] || { set -- "$@" "$1" && shift; }
    number=$((number + 1))
done
eval "${variables:+export $variables}"

[ -z "$reports" ] || find "$SPIKE_ROOT" -name node_modules -prune -o -path "$reports" -exec rm -f {} +
"$program" "$@"
status=$?
for _ in ${last_line:+$(seq 100)}; do
    ! cat "$out"/*.xml >/dev/null 2>&1 || grep -qF "$last_line" "$out"/*.xml && break
    sleep 0.05
done
{
    find "$out" -name '*.xml'
    [ -z "$reports" ] || find "$SPIKE_ROOT" -name node_modules -prune -o -path "$reports" -print
} | sort | while read -r report; do
    cp "$report" "$out-$((number += 1)).xml"
done
exit "$status"
