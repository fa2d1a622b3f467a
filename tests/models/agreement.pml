/* The vote of src/comm/vote.c. Ranks begin at any time; messages between two ranks keep their order; a rank learns of
 * a death or a cut at any later time, also before the messages that were sent until then.
 * Checked: ranks that agree get the same survivors, and when nothing more can happen, all that should have agreed have.
 *
 * DEATHS ranks may die. With CUT the network may split once. With EXCLUDE, rank 2 excludes rank 0, which may be stuck,
 * and rank 3, if N is 4, excludes rank 1, and then both are stuck. Each FAULT takes away one rule of the protocol. */
#ifndef N
#define N 3
#endif
#ifndef DEATHS
#define DEATHS 0
#endif
#ifndef FAULT
#define FAULT 0
#endif

#define BIT(r) (1 << (r))
#define ALL (BIT(N) - 1)
#define HAS(set, r) (((set) & BIT(r)) != 0)
#define COUNT(set) (((set) & 1) + ((set) >> 1 & 1) + ((set) >> 2 & 1) + ((set) >> 3 & 1))
#define LOWEST(set) (HAS(set, 0) -> 0 : (HAS(set, 1) -> 1 : (HAS(set, 2) -> 2 : (HAS(set, 3) -> 3 : 4))))
#define IN(r) (ALL & ~(exited[r] | lost[r] | excluded[r]))
#define APART(a, b) (HAS(far, a) != HAS(far, b))
#define WIRE(from, to) wires[(from) * N + (to)]

mtype = { STATE, DECIDED, WITHDRAWN };
chan wires[N * N] = [7] of { mtype, byte, byte, byte, byte, byte };

byte exited[N], lost[N], excluded[N];
byte ballot[N]; /* one more than the proposer's rank */
byte proposal[N];
byte asked[N], follows[N], accepted[N], announced[N];
byte called, begun, ended, agreed, dead, stuck, far; /* sets of ranks */
mtype ending[N];
byte decision; /* the first that a rank agreed on */

hidden byte kind, its_exited, its_lost, its_excluded, its_ballot, its_proposal, followed, missing, to, news;
hidden byte inside, first_lost, quorum;

/* The inlines act for the rank `r` of the process that uses them. */
inline tell(targets, what) {
    to = 0;
    do
    :: to == N -> break
    :: else ->
        if
        :: to != r && HAS(targets, to) && !HAS(dead | stuck, to) && !APART(r, to) ->
            WIRE(r, to) ! what, exited[r], lost[r], excluded[r], ballot[r], proposal[r]
        :: else
        fi;
        to++
    od;
    to = 0
}

inline finish(how, targets) {
    ended = ended | BIT(r);
    ending[r] = how;
    missing = (targets) & ~exited[r];
    exited[r] = 0; lost[r] = 0; excluded[r] = 0; ballot[r] = 0; follows[r] = 0; accepted[r] = 0; announced[r] = 0;
    tell(missing, how);
    asked[r] = 0
}

inline decide(value, audience) {
    if
    :: value == proposal[r] && HAS(proposal[r], r) ->
        assert(decision == 0 || decision == value);
        decision = value;
        agreed = agreed | BIT(r)
    :: else -> proposal[r] = value
    fi;
    finish(DECIDED, audience)
}

inline coordinate() {
    if
    :: !HAS(called, r) -> called = called | BIT(r); tell(inside & ~follows[r], STATE)
    :: else
    fi;
    if
    :: (inside & ~follows[r] & ~BIT(r)) == 0 && ballot[r] != r + 1 ->
        proposal[r] = (ballot[r] == 0 || FAULT == 1 -> inside : proposal[r]);
        ballot[r] = r + 1;
        tell(inside, STATE)
    :: else
    fi;
    if
    :: ballot[r] == r + 1 && ((inside & ~accepted[r] & ~BIT(r)) == 0 || FAULT == 2) -> decide(proposal[r], ALL)
    :: else
    fi
}

inline advance() {
    inside = IN(r);
    followed = LOWEST(inside);
    missing = lost[r] & ~exited[r];
    first_lost = LOWEST(missing);
    quorum = COUNT(inside) > COUNT(missing) || (COUNT(inside) == COUNT(missing) && followed < first_lost);
    if
    :: HAS(ended, r)
    :: else ->
        if
        :: !HAS(inside, r) || (!quorum && FAULT != 3) -> finish(WITHDRAWN, asked[r])
        :: else ->
            if
            :: followed == r -> coordinate()
            :: else -> missing = (news -> BIT(followed) : 0); tell(missing, STATE)
            fi
        fi
    fi
}

inline hear_state() {
    inside = ALL & ~(its_exited | its_lost | its_excluded);
    followed = LOWEST(inside);
    news = (its_exited & ~exited[r]) | (its_lost & ~lost[r]) | (its_excluded & ~excluded[r]);
    exited[r] = exited[r] | its_exited;
    lost[r] = lost[r] | its_lost;
    excluded[r] = excluded[r] | its_excluded;
    announced[r] = announced[r] | (followed != r && followed != from -> its_excluded : 0);
    if
    :: its_ballot > ballot[r] -> ballot[r] = its_ballot; proposal[r] = its_proposal; news = 1
    :: else
    fi;
    follows[r] = follows[r] | (followed == r -> BIT(from) : 0);
    accepted[r] = accepted[r] | (followed == r && its_ballot == r + 1 -> BIT(from) : 0)
}

inline hear() {
    WIRE(from, r) ? kind, its_exited, its_lost, its_excluded, its_ballot, its_proposal;
    news = 0;
    if
    :: HAS(ended, r) -> missing = (kind == STATE -> BIT(from) : 0); tell(missing, ending[r])
    :: !HAS(ended, r) && kind == DECIDED -> asked[r] = asked[r] & ~BIT(from); decide(its_proposal, asked[r])
    :: !HAS(ended, r) && kind == WITHDRAWN -> news = !HAS(exited[r], from); exited[r] = exited[r] | BIT(from)
    :: else ->
        asked[r] = asked[r] | BIT(from);
        if
        :: HAS(IN(r), from) || ballot[r] == 0 -> hear_state()
        :: else
        fi
    fi;
    advance()
}

#define ACTS(r) (HAS(begun & ~dead, r))
#define RUNS(r) (HAS(begun & ~dead & ~ended, r))

/* What rank r does about one other rank. */
proctype pair(byte r; byte from) {
end_pair:
    do
    :: d_step { ACTS(r) && !APART(r, from) && len(WIRE(from, r)) > 0 -> hear() }
    :: d_step { RUNS(r) && HAS(dead & ~exited[r], from) -> exited[r] = exited[r] | BIT(from); news = 1; advance() }
    :: d_step { RUNS(r) && APART(r, from) && !HAS(lost[r], from) ->
                lost[r] = lost[r] | BIT(from); news = 1; advance() }
    od
}

proctype rank(byte r) {
end_stuck:
    d_step {
        !HAS(stuck | dead, r) -> begun = begun | BIT(r);
#ifdef EXCLUDE
        excluded[r] = (r >= 2 -> BIT(r - 2) : 0);
#endif
        news = 1;
        advance()
    };
end_announce:
    do
    :: d_step { FAULT != 4 && RUNS(r) && (excluded[r] & ~announced[r]) != 0 ->
                announced[r] = excluded[r]; inside = IN(r); tell(inside, STATE) }
    od
}

init {
    byte r, other, due = ALL;
    atomic {
#ifdef EXCLUDE
        due = ALL & ~(N == 4 -> 3 : 1);
        if
        :: stuck = ALL & ~due
        :: N == 3
        fi;
#endif
        for (r : 0 .. N - 1) {
            run rank(r);
            for (other : 0 .. N - 1) {
                if
                :: other != r -> run pair(r, other)
                :: else
                fi
            }
        }
    };
    do
    :: atomic { COUNT(dead) < DEATHS -> select(r : 0 .. N - 1); dead = dead | BIT(r); r = 0 }
#ifdef CUT
    :: atomic { far == 0 -> select(r : 1 .. BIT(N - 1) - 1); far = r << 1; r = 0;
                due = (2 * COUNT(far) > N -> far : ALL & ~far) }
#endif
    :: break
    od;
    timeout;
    assert((begun & ~dead & ~ended) == 0);
    assert((due & ~dead & ~agreed) == 0);
#ifdef EXCLUDE
    assert(decision == due)
#endif
}
