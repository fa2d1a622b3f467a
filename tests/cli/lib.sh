# shellcheck shell=bash
# Sourced by each test_*.sh, which runs in a new scratch folder with `tutti` on its PATH.
set -euo pipefail
export TUTTI_INTERFACE=lo LC_ALL=C
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
    echo "FAILED at line ${BASH_LINENO[-2]}: $*"
    [[ ! -e output ]] || cat output
    exit 1
}

# expect STATUS COMMAND...: runs the command, and keeps what it printed on both streams in the file `output`.
expect() {
    local status=0
    timeout --foreground 200 "${@:2}" >output 2>&1 || status=$?
    ((status == $1)) || fail "${*:2} ended with $status, not $1"
}

# These take extended regular expressions, and look at `output`.
shows() {
    grep -aqE -- "$1" output || fail "no line matches: $1"
}

lacks() {
    ! grep -aqE -- "$1" output || fail "a line matches: $1"
}

# eventually COMMAND...: waits until the command succeeds.
eventually() {
    for _ in {1..1500}; do
        "$@" && return
        sleep 0.02
    done
    fail "never true: $*"
}
