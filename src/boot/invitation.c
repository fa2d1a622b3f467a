#include "boot/invitation.h"

#include "boot/door.h"
#include "boot/gate.h"
#include "boot/job.h"
#include "boot/meeting.h"
#include "boot/socket.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    gate gate;
    uint8_t key[KEY_BYTES];
    door *unix_door;
    door *tcp_door;
    bool is_series; /* a launcher's id, which serves any number of joins and so lasts as long as the process */
    agenda agenda;
} invitation;

static void destroy(invitation *v)
{
    gate_close(&v->gate);
    door_close(v->unix_door);
    door_close(v->tcp_door);
    free(v);
}

static void on_idle(agenda *a)
{
    invitation *v = CONTAINER_OF(a, invitation, agenda);
    if (!v->is_series)
        destroy(v);
}

static void enter(void *owner, const intent *wish, int fd)
{
    invitation *v = owner;
    v->is_series |= wish->serial != 0;
    agenda_receive(&v->agenda, wish->serial, fd);
}

static void on_starved(void *owner)
{
    invitation *v = owner;
    failure_prefix("the id's creator needs a descriptor for each process that joins");
    agenda_fail(&v->agenda);
}

static tutti_status open_doors(invitation *v, const id_fields *id, const settings *s)
{
    TRY(id->flags & ID_FIXED ? door_open_named(id->door, &v->unix_door) : door_open_own(&v->unix_door));
    if (!v->unix_door)
        return fail(TUTTI_SYSTEM_ERROR, "another process on this host is rank 0 at the same TUTTI_ROOT");
    return s->transport == TRANSPORT_SHM || (id->flags & ID_NO_TCP) ? TUTTI_OK : door_open_tcp(s, &v->tcp_door);
}

/* Fills in where the id's ranks find this process. */
static tutti_status invite(id_fields *id, const settings *s)
{
    invitation *v = calloc(1, sizeof *v);
    if (!v)
        return fail_memory();
    if (open_doors(v, id, s) != TUTTI_OK) {
        destroy(v);
        return failure_last()->status;
    }
    memcpy(v->key, id->key, sizeof v->key);
    v->is_series = id->flags & ID_FIXED;
    v->agenda = (agenda){.patience_ms = socket_patience_ms(s), .ended_rank = -1, .idle = on_idle};
    v->gate = (gate){
        .name = id_name(id), .to = GATE_CREATOR, .key = v->key, .owner = v, .enter = enter, .starved = on_starved};
    gate_open(&v->gate);
    id->door = door_name(v->unix_door);
    if (v->tcp_door)
        id->addresses = *door_addresses(v->tcp_door);
    return TUTTI_OK;
}

tutti_status invitation_open_fixed(const id_fields *id, const settings *s)
{
    TRY(service_start());
    if (gate_find(id_name(id), GATE_CREATOR))
        return TUTTI_OK;
    settings at_root = *s;
    at_root.ports[0] = at_root.ports[1] = id->addresses.port;
    id_fields copy = *id;
    return invite(&copy, &at_root);
}

tutti_status job_id_create(const settings *s, tutti_id *id)
{
    id_fields fields = id_blank();
    service_lock();
    tutti_status status = service_start();
    if (status == TUTTI_OK) {
        randombytes_buf(fields.key, sizeof fields.key);
        status = invite(&fields, s);
    }
    service_unlock();
    if (status == TUTTI_OK)
        *id = id_pack(&fields);
    return status;
}

void job_id_rank_ended(const tutti_id *id, int rank)
{
    id_fields fields;
    service_lock();
    gate *g = id_unpack(id, &fields) == TUTTI_OK ? gate_find(id_name(&fields), GATE_CREATOR) : NULL;
    if (g)
        agenda_rank_ended(&((invitation *)g->owner)->agenda, rank);
    service_unlock();
}
