/* The service's care of descriptors, lent to the floors above. */
#include "boot/job.h"
#include "boot/service.h"

static void ring(void *b)
{
    bell_wake(b);
}

tutti_status job_watch(job *j, int fd, bell *b)
{
    (void)j;
    service_lock();
    tutti_status status =
        descriptor_watch(fd, EPOLLIN | EPOLLONESHOT, ring, b) ? TUTTI_OK : fail_errno("cannot watch a descriptor");
    service_unlock();
    return status;
}

void job_unwatch(job *j, int fd)
{
    (void)j;
    service_lock();
    descriptor_unwatch(fd);
    service_unlock();
}

tutti_status job_descriptor_keep(int fd)
{
    service_lock();
    tutti_status status = descriptor_keep(fd) >= 0 ? TUTTI_OK : fail_errno("cannot open a descriptor");
    service_unlock();
    return status;
}

void job_descriptor_close(int fd)
{
    service_lock();
    descriptor_close(fd);
    service_unlock();
}
