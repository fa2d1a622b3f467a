#!/bin/bash
# `tutti run`. The ranks' scripts are in single quotes, for the ranks' own shells to expand.
# shellcheck disable=SC2016
source "$(dirname "$0")/lib.sh"

sorted_output_is() {
    [[ $(LC_ALL=C sort output) == "$(printf '%s\n' "$@")" ]] || fail "expected: $*"
}

has_lines() {
    [[ -e $2 && $(wc -l <"$2") == "$1" ]]
}

all_gone() {
    while read -r pid; do
        [[ ! -e /proc/$pid ]] || grep -qs '^State:.*zombie' "/proc/$pid/status" || return 1
    done <pids
}

ends_with() {
    local status=0
    wait "$2" || status=$?
    ((status == $1)) || fail "ended with $status, not $1"
}

# Bad lines
expect 2 tutti run true
shows 'expected -n'
expect 2 tutti run -n 2
expect 2 tutti run -n 0 true
shows '-n "0": expected a whole number from 1 to'
expect 2 tutti run -n 1 --grace soon true
expect 127 tutti run -n 3 ./absent
sorted_output_is 'tutti run: cannot start ./absent as rank 0: No such file or directory'
expect 126 tutti run -n 3 "$scratch"

# What a rank gets
expect 0 tutti run -n 3 sh -c 'echo $TUTTI_RANK/$TUTTI_SIZE $TUTTI_TRANSPORT ${#TUTTI_ID} "$@"' sh -n 'a  $b' --help
sorted_output_is {0,1,2}'/3 shm 256 -n a  $b --help'
expect 0 env TUTTI_TRANSPORT=tcp tutti run -np 1 -- printenv TUTTI_TRANSPORT
sorted_output_is tcp
expect 0 tutti run -n 3 sh -c 'echo "$TUTTI_RANK read $(cat)."' <<<hello
sorted_output_is '0 read hello.' '1 read .' '2 read .'
# Signals from 32 up are the C library's own, which it changes when it starts a thread.
inherited='grep -E "^Sig(Blk|Ign)" /proc/self/status | while read -r name mask; do
    echo "$name $((0x$mask & 0x7fffffff))"; done; ulimit -n; ls /proc/self/fd'
(
    ulimit -Sn 200
    expect 0 sh -c "$inherited"
    mv output alone
    expect 0 tutti run -n 1 --tag sh -c "$inherited"
    sed 's/^.rank 0. //' output | cmp - alone || fail "a rank's signals, limits or descriptors differ from its caller's"
    expect 0 tutti run -n 150 --tag echo hello
    has_lines 150 output || fail "lines are missing"
)

# Tags
expect 0 tutti run -n 2 --tag sh -c 'printf "one %%s "; sleep 0.1; echo line; echo error >&2; printf unfinished'
sorted_output_is '[rank '{0,1}'] '{error,'one %s line',unfinished}
expect 0 sh -c 'tutti run -n 1 --tag sh -c "echo out; echo error >&2" 2>/dev/null'
sorted_output_is '[rank 0] out'
expect 0 tutti run -n 4 --tag seq 20000
sed -n 's/^.rank 3. //p' output | cmp - <(seq 20000) || fail "lines were mixed or lost"
expect 0 tutti run -n 1 --tag sh -c 'head -c 200000 /dev/zero | tr "\0" x'
[[ $(tr -cd x <output | wc -c) == 200000 ]] || fail "a long line was cut"
expect 0 sh -c 'tutti run -n 2 --tag yes | head -n 1'

# Binding
machine=(env HWLOC_SYNTHETIC='package:2 core:4 pu:2')
expect 0 "${machine[@]}" tutti run -n 3 --show-binding true
sorted_output_is 'tutti run: rank '{'0 is bound to CPUs 0-3','1 is bound to CPUs 4-7','2 is bound to CPUs 8-11'}
expect 0 "${machine[@]}" tutti run -n 16 --show-binding true
shows 'rank 15 is bound to CPUs 15$'
expect 0 tutti run -n 2 --no-bind grep Cpus_allowed_list /proc/self/status
sorted_output_is "$(grep Cpus_allowed_list /proc/self/status)"{,}
expect 0 tutti run -n "$(nproc)" grep Cpus_allowed_list /proc/self/status
[[ $(sort -u output | wc -l) == $(nproc) ]] || fail "ranks share CPUs"
last=$(grep Cpus_allowed_list /proc/self/status | grep -oE '[0-9]+$')
expect 0 taskset -c "$last" tutti run -n 1 grep Cpus_allowed_list /proc/self/status
shows ":\s$last$"

# Failures
expect 7 tutti run -n 3 sh -c '[ $TUTTI_RANK = 1 ] && exit 7; exec sleep 1000'
shows '^tutti run: rank 1 \(pid [0-9]+\) exited with status 7; stopping the other ranks$'
lacks 'rank [02]'
expect 137 tutti run -n 3 sh -c '[ $TUTTI_RANK = 2 ] && kill -KILL $$; exec sleep 1000'
shows 'rank 2 \(pid [0-9]+\) was killed by signal 9'
expect 3 tutti run -n 2 --grace 100ms sh -c 'trap "" TERM; [ $TUTTI_RANK = 0 ] && exec sleep 1000; sleep 0.2; exit 3'
expect 5 tutti run -n 3 --keep-going sh -c '[ $TUTTI_RANK = 0 ] && exit 5; sleep 0.7; echo survived'
shows 'rank 0 \(pid [0-9]+\) exited with status 5$'
[[ $(grep -c survived output) == 2 ]] || fail "the survivors were stopped"

# A rank that ends without joining, early or late
for delay in 0 0.5; do
    expect 1 tutti run -n 3 sh -c '[ $TUTTI_RANK = 1 ] && exec sleep $0; exec tutti bench barrier' $delay
    shows '^tutti bench: .*rank 1'
done

# Signals
tutti run -n 2 sh -c 'trap "echo >>usr1" USR1; trap "exit 9" TERM; echo >>ready; while :; do sleep 0.02; done' >output 2>&1 &
eventually has_lines 2 ready
kill -USR1 $!
eventually has_lines 2 usr1
kill -TERM $!
ends_with 9 $!
has_lines 2 usr1 || fail "a signal came twice"

# Under a daemon, a stopped process in the caller's group is left alone.
expect 0 setsid --wait bash -c 'sleep 1000 & until grep -q "^State:.*stopped" /proc/$!/status; do kill -STOP $!; done
    tutti run -n 2 true; sleep 0.2; grep "^State:" /proc/$!/status; kill -KILL $!'
shows stopped

# On a terminal, rank 0 reads it, and Ctrl-C reaches each rank once.
cat >rank.py <<'END'
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("ready", input() if os.environ["TUTTI_RANK"] == "0" else "", flush=True)
count = signal.sigwait([signal.SIGINT]) and 1
while signal.sigtimedwait([signal.SIGINT], 0.3):
    count += 1
print("interrupts", count)
END
expect 0 python3 - <<'END'
import os, pty, signal, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)
pid, terminal = pty.fork()
if not pid:
    os.execvp("tutti", ["tutti", "run", "-n", "2", "--tag", sys.executable, "rank.py"])
text = b""
for typed, answer in (b"hello\n", b"ready"), (b"\x03", b"interrupts"):
    os.write(terminal, typed)
    while text.count(answer) < 2:
        text += os.read(terminal, 1000)
print(text.decode())
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
END
shows 'rank 0. ready hello'
[[ $(grep -c 'interrupts 1' output) == 2 ]] || fail "Ctrl-C came twice"

# No process is left: not a rank, nor its child, nor a daemon that it started.
family='sleep 1000 & echo $! >>pids; setsid -f sh -c "echo \$\$ >>pids; exec sleep 1000"; echo $$ >>pids; echo $PPID >keeper
    while [ ! -e finish ]; do sleep 0.02; done'
for victim in command group keeper nobody; do
    rm -f pids keeper
    setsid tutti run -n 2 --tag sh -c "$family" >output 2>&1 &
    eventually has_lines 6 pids
    eventually test -s keeper
    case $victim in
    command) kill -KILL $! ;;
    group) kill -KILL -- -$! ;;
    keeper) kill -KILL "$(cat keeper)" ;;
    nobody) touch finish ;;
    esac
    if [[ $victim == nobody ]]; then
        ends_with 0 $!
        all_gone || fail "processes outlived the command"
    else
        ends_with 137 $! 2>/dev/null
        eventually all_gone
    fi
done
