# shellcheck shell=bash
# shellcheck source=tests/cli/lib.sh
source "$SOURCE/tests/cli/lib.sh"
PATH=$PATH:/usr/sbin
export TUTTI_JOIN_TIMEOUT=60s
# Beside separate hosts, every interface is the test's own.
[[ ! ${HOST_COUNT:-} ]] || unset TUTTI_INTERFACE

needs() {
    for program; do
        command -v "$program" >/dev/null && continue
        echo "skipped: $program is not installed"
        [[ ${CI:-} == true ]] && exit 1 || exit 77
    done
}

# ranks PLACE...: runs a probe for each place, the last rank first. A place is a host's number, or - for here.
ranks() {
    local pids=() status=0
    for ((rank = $# - 1; rank >= 0; rank--)); do
        local place=${*:rank+1:1} enter=()
        [[ $place == - ]] || enter=("$HOSTS" on "$place")
        ((rank > 0)) || sleep 0.1
        TUTTI_RANK=$rank TUTTI_SIZE=$# "${enter[@]}" "$PROBE" "${SHARE:-1}" &
        pids+=($!)
    done
    for pid in "${pids[@]}"; do
        wait "$pid" || status=1
    done
    return $status
}
export -f ranks

# job STATUS PLACE...: as `expect`, for `ranks`.
job() {
    expect "$1" bash -c 'ranks "$@"' ranks "${@:2}"
}

# joined SIZE: each rank printed its line.
joined() {
    for ((rank = 0; rank < $1; rank++)); do
        shows "^rank $rank of $1 sum $1( |$)"
    done
}
