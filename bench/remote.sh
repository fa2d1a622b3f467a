#!/bin/bash
# Stands in for rsh when an MPI's launcher starts its daemon on one of the hosts of scripts/hosts.sh.
# The daemon gets its own IPC namespace, by which UCX tells that it must not share memory with the other host.
address=$1
shift
exec "$HOSTS" on $((${address##*.} - 1)) unshare --ipc sh -c "$*"
