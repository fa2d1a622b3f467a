#!/bin/bash
# TUTTI_ROOT on two hosts, and the networks that trip others up.
# shellcheck source=tests/launchers/lib.sh
source "$SOURCE/tests/launchers/lib.sh"
export TUTTI_SECRET=open-sesame TUTTI_ROOT=10.77.0.1:29500

# Each restarts on the port that the one before has just used.
for root in 10.77.0.1:29500 "[fd77::1]:29500" tcp://10.77.0.1:29500; do
    TUTTI_LOG=1 TUTTI_ROOT=$root job 0 0 0 0 1 1
    joined 5
    lacks open-sesame
done

TUTTI_PORTS=50000-50001 job 0 0 1 0 1
joined 4
lacks 'port ([^25]|2[^9]|5[^0]|50[^0]|500[^0]|5000[2-9])'
TUTTI_PORTS=50000 job 1 0 1 1
shows "rank [12] could not join: cannot listen on TCP port 50000"

TUTTI_INTERFACE="lo, eth0" job 0 0 1
TUTTI_INTERFACE=eth7 TUTTI_JOIN_TIMEOUT=1s job 1 0 1
shows 'TUTTI_INTERFACE="eth7": no such interface'
TUTTI_INTERFACE=lo TUTTI_JOIN_TIMEOUT=1s job 1 0 1
shows "no address that can be used from here"

TUTTI_RANK=0 TUTTI_SIZE=2 "$HOSTS" on 0 "$PROBE" >first &
expect 1 env TUTTI_RANK=1 TUTTI_SIZE=2 TUTTI_SECRET=guess "$HOSTS" on 1 "$PROBE"
shows "10.77.0.1:29500: it has another secret"
expect 1 env TUTTI_RANK=0 TUTTI_SIZE=2 "$HOSTS" on 0 "$PROBE"
shows "another process on this host is rank 0"
expect 0 env TUTTI_RANK=1 TUTTI_SIZE=2 "$HOSTS" on 1 "$PROBE"
wait $!

pids=()
for i in {1..32}; do
    SHARE=$i TUTTI_ROOT=10.77.0.1:$((29500 + i)) TUTTI_PORTS=50000-50040 ranks 0 1 >"job$i" &
    pids+=($!)
done
for i in {1..32}; do
    wait "${pids[i - 1]}" || fail "job $i: $(<"job$i")"
    [[ $(grep -c "sum $((2 * i)) " "job$i") == 2 ]] || fail "job $i: $(<"job$i")"
done

# A host's name leads to loopback there, both have a bridge with one address, and one has an address that leads nowhere.
ip netns add nowhere
for host in 0 1; do
    printf '127.0.1.1 host%d\n10.77.0.%d host%d\n' $host $((2 - host)) $((1 - host)) >"hosts$host"
    ip -netns host$host -batch - <<<"link add name docker0 up type veth peer name spare$host netns nowhere
        address add 172.17.0.1/16 dev docker0
        address add 172.17.9.$((host + 1))/16 dev docker0"
    ip -netns nowhere link set spare$host up
done
cat >named <<'END'
#!/bin/sh
mount --bind "$(dirname "$0")/hosts$(hostname | tr -dc 0-9)" /etc/hosts && exec "$REAL_PROBE" "$@"
END
chmod +x named
export REAL_PROBE=$PROBE
PROBE=$PWD/named TUTTI_ROOT=host0:29500 TUTTI_PORTS=50000-50001 job 0 0 1 0 1
joined 4
TUTTI_INTERFACE=docker0,eth0 job 0 0 1 1
joined 3

for host in 0 1; do
    ip -netns host$host -4 address flush dev eth0
done
TUTTI_ROOT="[fd77::1]:29500" job 0 0 1 1
joined 3
