/* The flags of src/host/step.h, with the sleep and wake-up of src/base/wait.c, for two ranks.
 *
 * The ranks run the same arbitrary sequence of steps: swapping cells, or one way through an outbox from either rank.
 * A rank's stores wait in a buffer and reach memory later, in order, so its look at the bell can overtake its note.
 * Checked: every reader gets the data of its own step, so nothing is overwritten early; nobody waits for ever; and
 * a ring is missed only by a first, short sleep. Each FAULT takes away one of the reasons why that holds. */
#define STEPS 4
#define DEPTH 2 /* of the notes, and of the outbox */
#define BOTH 2

#define NOTE(rank, step) ((rank) * DEPTH + (step) % DEPTH)
#define OUTBOX(rank, part) (4 + (rank) * DEPTH + (part))
#define CELL(bank, index) (8 + (bank) * 2 + (index))
#define CLOSED(rank) (12 + (rank))

byte memory[14];
byte giver[STEPS + 1]; /* a rank, or BOTH */
bool armed;
bool ticket_holds[2]; /* the bell has not rung since this rank armed it */
chan stores[2] = [3] of { byte, byte };

inline store(address, value) {
    stores[me] ! address, value
}

inline ring() {
    if
    :: armed -> atomic { empty(stores[me]) -> armed = false; ticket_holds[0] = false; ticket_holds[1] = false }
    :: else
    fi
}

/* A short sleep ends by itself, but outlasts the peer's buffered stores. A later one ends only by a ring. */
inline await(ready) {
    do
    :: ready -> atomic { ticket_holds[me] = false; napped = false; break }
    :: else ->
        if
        :: !ticket_holds[me] -> atomic { empty(stores[me]) -> armed = true; ticket_holds[me] = true; napped = false }
#ifndef FAULT_NO_SHORT_SLEEP
        :: ticket_holds[me] && !napped -> atomic { empty(stores[1 - me]) -> napped = true }
#endif
        :: else -> !ticket_holds[me]
        fi
    od
}

proctype processor(byte me) {
    byte address, value;
end:
    do
    :: atomic { stores[me] ? address, value; memory[address] = value; address = 0; value = 0 }
    od
}

proctype rank(byte me) {
    byte step, bank, part, all_closed;
    byte part_step[DEPTH];
    byte peer_part;
    bool swapped[2], napped;
    for (step : 1 .. STEPS) {
        if
        :: giver[step] != 1 - me ->
#ifndef FAULT_NO_ROOM
            await(all_closed + DEPTH >= step || memory[CLOSED(1 - me)] + DEPTH >= step);
#endif
            if
            :: giver[step] == BOTH -> store(CELL(bank, me ^ swapped[bank]), step)
            :: else ->
                await(all_closed >= part_step[part] || memory[CLOSED(1 - me)] >= part_step[part]);
                store(OUTBOX(me, part), step);
                part_step[part] = step;
                part = (part + 1) % DEPTH
            fi;
            store(NOTE(me, step), step);
            ring()
        :: else
        fi;
        if
        :: giver[step] == BOTH ->
            await(memory[NOTE(1 - me, step)] == step);
            all_closed = step - 1;
            assert(memory[CELL(bank, (1 - me) ^ swapped[bank])] == step);
#ifndef FAULT_ONE_PLACE
            swapped[bank] = !swapped[bank];
            bank = 1 - bank
#endif
        :: giver[step] == 1 - me ->
            await(memory[NOTE(1 - me, step)] == step);
            assert(memory[OUTBOX(1 - me, peer_part)] == step);
            peer_part = (peer_part + 1) % DEPTH
        :: else
        fi;
        store(CLOSED(me), step);
        ring()
    }
}

init {
    byte step;
    atomic {
        for (step : 1 .. STEPS) {
            if
            :: giver[step] = 0
            :: giver[step] = 1
            :: giver[step] = BOTH
            fi
        }
        run processor(0);
        run processor(1);
        run rank(0);
        run rank(1)
    }
}
