"""A network of loopback alone, which keeps the launchers off the machine's own."""

import fcntl
import os
import socket
import struct
import subprocess


def fresh() -> list[str]:
    """The start of a command that runs there. The command then calls start_loopback()."""
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.run([*unshare, "true"], check=False, stderr=subprocess.DEVNULL).returncode:
        print("\nThere are no network namespaces here, so the peers' launchers listen on this machine's network")
        return []
    return [*unshare, "env", "FRESH_NETWORK=1"]


def start_loopback() -> None:
    if os.environ.get("FRESH_NETWORK"):
        with socket.socket() as handle:
            fcntl.ioctl(handle, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
