#!/bin/bash
# Separate hosts on one machine, for tests and benchmarks: network namespaces on a bridge.
#
#   hosts.sh run COUNT COMMAND...   runs COMMAND beside COUNT new hosts, and ends with its status
#
# COMMAND gets its own network, mount and process namespaces, so the machine's network is never touched, and the hosts
# and every process vanish with it. Host I, from 0, is /run/netns/hostI; its eth0 has 10.77.0.(I+1) and fd77::(I+1).
# COMMAND itself sits on the bridge, at 10.77.0.254. It finds this script in $HOSTS, and may call:
#
#   hosts.sh on I COMMAND...        runs COMMAND on host I, under the host name hostI
#   hosts.sh cut I...               silently cuts these hosts off from the rest, but not from each other
#   hosts.sh heal                   undoes all cuts
#   hosts.sh shape RATE             limits each link, both ways, to a rate such as 1gbit
#
# Without root and iproute2, `run` exits with 77, which skips a test, or fails if CI is true.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

fail() {
    echo "hosts.sh: $*" >&2
    exit 2
}

run() {
    [[ $# -ge 2 && $1 =~ ^[1-9][0-9]?$ ]] || fail "expected: run COUNT COMMAND..., with 1 to 99 hosts"
    if ! unshare --net --mount ip link set lo up 2>/dev/null; then
        [[ ${CI:-} != true ]] || fail "separate hosts need root and iproute2, and CI may not skip them"
        echo "skipped: separate hosts are network namespaces, which need root and iproute2"
        exit 77
    fi
    HOSTS=$(realpath "$0") exec unshare --net --mount --pid --kill-child --mount-proc "$0" inside "$@"
}

# Stays as process 1, which reaps orphans and whose end kills whatever is left.
inside() {
    [[ $$ == 1 ]] || fail "inside is run's own second step"
    export HOST_COUNT=$1
    shift
    mount -t tmpfs hosts /run
    ip -batch - <<<"link set lo up
        link add name island up type bridge
        link add name mainland address 02:77:00:00:00:fe up type bridge
        address add 10.77.0.254/24 dev mainland"
    for ((i = 0; i < HOST_COUNT; i++)); do
        ip -batch - <<<"netns add host$i
            link add name port$i up master mainland type veth peer name eth0 netns host$i"
        ip -netns "host$i" -batch - <<<"link set lo up
            address add 10.77.0.$((i + 1))/24 dev eth0
            address add fd77::$((i + 1))/64 dev eth0 nodad
            link set eth0 up"
    done
    # A link carries packets only once the kernel has noticed its carrier, up to a second later.
    while ip -brief link show master mainland | grep -v ' UP ' >/dev/null; do sleep 0.02; done
    "$@" || exit
}

on() {
    # shellcheck disable=SC2016
    exec ip netns exec "host$1" unshare --uts sh -c 'hostname "$0" && exec "$@"' "host$1" "${@:2}"
}

cut() {
    for i; do ip link set "port$i" master island; done
}

heal() {
    for ((i = 0; i < HOST_COUNT; i++)); do
        ip link set "port$i" master mainland
        ip -netns "host$i" neighbour flush all
    done
}

shape() {
    local limit=(root tbf rate "$1" burst 256kb latency 20ms)
    for ((i = 0; i < HOST_COUNT; i++)); do
        tc qdisc replace dev "port$i" "${limit[@]}"
        tc -netns "host$i" qdisc replace dev eth0 "${limit[@]}"
    done
}

case ${1:-} in
run | inside) "$@" ;;
on | cut | heal | shape)
    [[ ${HOST_COUNT:-} && -e /run/netns/host0 ]] || fail "$1 works only under hosts.sh run"
    "$@"
    ;;
*) fail "expected run, on, cut, heal or shape" ;;
esac
