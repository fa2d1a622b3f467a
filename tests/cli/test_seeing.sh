#!/bin/bash
# `tutti status`, the warning about a late rank, TUTTI_TRACE and TUTTI_LOG, on one host and between hosts.
source "$(dirname "$0")/lib.sh"

status_shows() {
    tutti status "$(cat pid0 2>/dev/null)" >output 2>&1 && grep -qE -- "$1" output
}

for transport in shm tcp; do
    rm -f pid? go
    TUTTI_TRANSPORT=$transport TUTTI_WARN_AFTER=2s tutti run -n 3 stuck >job 2>&1 &
    eventually status_shows 'rank 1 \(pid [0-9]+ on .*\): in recv from rank 2 with tag 7 for [0-9.]+ s, waits for rank 2'
    shows '^"world": 3 ranks on [13] hosts?$'
    shows "rank 2 \(pid $(cat pid2) on .*\): in no call; its last was allreduce #1 \(100 x f32\)"
    shows '^    allreduce #1 \(100 x f32\)$'
    eventually status_shows 'rank 0 .*: in barrier #2 for .* for rank 2$'
    eventually grep -qE 'barrier #2 on "world": waited 2 s for rank 2 .*whose last call was allreduce #1' job
    expect 0 tutti status $!
    shows 'rank 2 .*: in no call'
    if ((EUID == 0)); then
        # As a copy in a folder that anyone can reach.
        cp "$(command -v tutti)" . && chmod a+rx . tutti
        expect 1 setpriv --reuid 65534 --regid 65534 --clear-groups ./tutti status "$(cat pid0)"
        lacks 'rank 1'
    fi
    touch go
    wait $! || fail "the job failed: $(cat job)"
    [[ $(grep -c 'barrier #2' job) == 1 ]] || fail "the warning did not come once: $(cat job)"
done
expect 1 tutti status $$
shows "$$"
expect 2 tutti status soon

name=$'a "b"\\\n</script>\xff \xc3\xa9'
TUTTI_TRACE=made/on/demand TUTTI_LOG=yes expect 0 tutti run -n 3 stuck "$name"
shows '^tutti: rank 1 of 3 on "a "b"\\\?</script>.*collectives use shm'
shows '^tutti: allreduce #1 on .*: 100 x f32, 3 ranks: flat over shm'
shows '^tutti: rank 2 talks to rank 1 over shm'
python3 - made/on/demand/*.json <<'END' || fail "the trace is wrong"
import json, sys
[path] = sys.argv[1:]
events = json.load(open(path, encoding="utf-8"))
def named(kind):
    return {e["pid"]: e["args"]["name"] for e in events if e["name"] == kind}
ranks = named("process_name")
assert sorted(ranks.values()) == ["rank 0", "rank 1", "rank 2"], ranks
assert set(named("thread_name").values()) == {'a "b"\\\n</script>\xff \xe9'}
for call in "allreduce #1", "barrier #2":
    assert {e["pid"] for e in events if e["name"] == call and e["ph"] == "X" and e["dur"] > 0} == set(ranks)
assert [(ranks[e["pid"]], e["ph"]) for e in events if "recv" in e["name"]] == [("rank 1", "b"), ("rank 1", "e")]
END
TUTTI_TRACE=/dev/null/below expect 1 tutti run -n 3 stuck
shows 'TUTTI_TRACE: cannot write /dev/null/below/.*: Not a directory'

# The manual has every setting that the library has.
expect 0 tutti info
grep -oE 'TUTTI_[A-Z_]+=' output | tr -d = | sort -u >known
grep -oE '^\| .TUTTI_[A-Z_]+' "$SOURCE/docs/settings.md" | cut -c4- | sort >documented
diff known documented || fail "docs/settings.md lists other settings than tutti info"
