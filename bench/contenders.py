"""Who is timed: how each contender's timer is built, and the settings that it starts with."""

import os
import secrets
import shlex
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Literal

from .grid import Layout

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "build/peers"
REMOTE = str(ROOT / "bench/remote.sh")
SUBNET = "10.77.0.0/24"  # of scripts/hosts.sh

ABIS = {"openmpi": "openmpi", "mpich": "mpich", "impi": "mpich"}  # each is also the peer that has its header
OVER_UCX = {"OMPI_MCA_pml": "ucx", "OMPI_MCA_opal_common_ucx_tls": "any", "OMPI_MCA_opal_common_ucx_devices": "any"}

Command = list[str]
Launch = Callable[[Layout, Command], list[Command]]


@dataclass(frozen=True)
class Contender:
    name: str
    role: Literal["tutti", "layer", "peer", "floor"]
    commands: Launch = field(repr=False)  # from the timer's arguments
    prefix: str = ""  # a peer's folder under PEERS
    package: str = ""  # the package there whose version counts
    proof: str = ""  # what it must print at start-up
    networked: bool = True  # whether it runs between hosts too
    has_corners: bool = True  # whether it has more than the grid's six blocking collectives
    broken_mode: str = ""

    def version(self) -> str:
        records = (
            peer(self.prefix).glob(f"{folder}/{self.package}-*") for folder in ("conda-meta", "lib/*/*-packages")
        )
        return next(chain(*records)).name.split("-")[1].removesuffix(".dist")


def address(host: int) -> str:
    return f"10.77.0.{host + 1}"


def with_env(settings: Mapping[str, object]) -> Command:
    return ["env", *(f"{name}={value}" for name, value in settings.items())]


@cache
def peer(name: str) -> Path:
    """Installs a peer if it is missing."""
    subprocess.run([ROOT / "scripts/peer.sh", name], check=True)
    return (PEERS / name).resolve()


@cache
def timer(name: str, source: str, *flags: str) -> str:
    """Builds timer.c with one contender, if anything that goes into it has changed."""
    folder = ROOT / "bench/timer"
    program = ROOT / "build/bench" / name
    newest = max(path.stat().st_mtime for path in [*folder.iterdir(), ROOT / "include/tutti.h", Path(__file__)])
    if not program.exists() or program.stat().st_mtime < newest:
        program.parent.mkdir(parents=True, exist_ok=True)
        compiler = shlex.split(os.environ.get("CC", "cc"))
        options = ["-O3", "-march=native", "-Wall", "-Wextra", "-D_GNU_SOURCE"]
        subprocess.run([*compiler, *options, folder / "timer.c", folder / source, *flags, "-o", program], check=True)
    return str(program)


def mpi_flags(name: str) -> Command:
    library = peer(name) / "lib"
    return [f"-I{peer(ABIS[name])}/include", f"-L{library}", f"-Wl,-rpath,{library}", "-lmpi"]


def each_rank(layout: Layout, settings: Mapping[str, object], command: Command) -> list[Command]:
    return [
        ([os.environ["HOSTS"], "on", str(host)] if layout.networked else [])
        + with_env({**settings, "TUTTI_RANK": rank, "TUTTI_SIZE": layout.size})
        + command
        for rank, host in enumerate(layout.hosts)
    ]


def tutti(build: Path, settings: Mapping[str, str], layout: Layout, arguments: Command) -> list[Command]:
    program = [timer("tutti", "tutti.c", f"-I{ROOT}/include", f"-L{build}/lib", "-ltutti"), *arguments]
    settings = {"LD_LIBRARY_PATH": f"{build}/lib", **settings}
    if layout.networked:
        root = f"{address(0)}:{20000 + secrets.randbelow(10000)}"
        return each_rank(layout, {"TUTTI_ROOT": root, "TUTTI_SECRET": secrets.token_hex(), **settings}, program)
    launcher = [f"{build}/bin/tutti", "run", "-n", str(layout.size)]
    return [with_env({"TUTTI_INTERFACE": "lo", **settings}) + launcher + program]


def nccl(build: Path, layout: Layout, arguments: Command) -> list[Command]:
    folder = f"{build}/lib/tutti/nccl"
    program = timer("nccl", "nccl.c", f"-I{ROOT}/nccl/include", f"-L{folder}", "-lnccl")
    settings = {"LD_LIBRARY_PATH": folder} | ({} if layout.networked else {"TUTTI_INTERFACE": "lo"})
    return each_rank(layout, settings, [program, *arguments])


def floor(layout: Layout, arguments: Command) -> list[Command]:
    name = "wire" if layout.networked else "floor"
    return each_rank(layout, {"WIRE_ADDRESS": address(0)}, [timer(name, f"{name}.c"), *arguments])


def ucx_settings(layout: Layout) -> dict[str, object]:
    return {"UCX_TLS": "self,sm,tcp", "UCX_NET_DEVICES": "eth0"} if layout.networked else {"UCX_TLS": "self,sm"}


def openmpi(flavour: Mapping[str, object], layout: Layout, program: Command) -> list[Command]:
    settings = {
        **ucx_settings(layout),
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,sm,tcp" if layout.networked else "self,sm",
        "OMPI_MCA_btl_tcp_if_include": SUBNET,
        "OMPI_MCA_mpi_yield_when_idle": int(layout.crowded),
        **flavour,
    }
    launcher = [f"{peer('openmpi')}/bin/mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    if not layout.networked:
        return [[*with_env(settings), *launcher, "-n", str(layout.size), *program]]
    settings["PRTE_MCA_plm_ssh_agent"] = REMOTE
    settings["PRTE_MCA_plm_ssh_no_tree_spawn"] = 1
    ranks = [word for host in layout.hosts for word in (":", "-n", "1", "--host", address(host), *program)]
    return [with_env(settings) + launcher + ranks[1:]]


def hydra(name: str, settings: Mapping[str, object], layout: Layout, program: Command) -> list[Command]:
    where = ["-launcher", "fork", "-iface", "lo", "-hosts", "localhost"]
    if layout.networked:
        hosts = ",".join(f"{address(host)}:1" for host in layout.hosts)
        where = ["-launcher", "rsh", "-launcher-exec", REMOTE, "-iface", "mainland", "-hosts", hosts]
    launcher = [f"{peer(name)}/bin/mpiexec.hydra", *where, "-n", str(layout.size)]
    return [[*with_env(settings), *launcher, *program]]


def mpich(layout: Layout, program: Command) -> list[Command]:
    settings = {**ucx_settings(layout), "MPIR_CVAR_CH4_NETMOD": "ucx", "MPIR_CVAR_ENABLE_GPU": 0}
    if layout.crowded:
        settings["MPIR_CVAR_POLLS_BEFORE_YIELD"] = 1
        settings["MPIR_CVAR_CH4_PROGRESS_THROTTLE"] = 1
        settings["MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT"] = 8
    return hydra("mpich", settings, layout, program)


def intel(layout: Layout, program: Command) -> list[Command]:
    settings = {"I_MPI_ROOT": peer("impi"), "I_MPI_FABRICS": "shm", "I_MPI_PIN": 0}
    settings["I_MPI_WAIT_MODE"] = int(layout.crowded)
    return hydra("impi", settings, layout, program)


def oneccl(layout: Layout, arguments: Command) -> list[Command]:
    """The caller does the work itself, since a worker thread would have to share its core."""
    folder = peer("oneccl")
    program = timer(
        "oneccl", "oneccl.cpp", f"-isystem{folder}/include", f"-L{folder}/lib", "-l:libccl.so.1", "-lstdc++"
    )
    settings = {
        "LD_LIBRARY_PATH": f"{folder}/lib:{peer('impi')}/lib",
        "CCL_ATL_TRANSPORT": "mpi",
        "CCL_WORKER_OFFLOAD": 0,
    }
    settings |= {"CCL_KVS_IFACE": "lo", "CCL_YIELD": "sched_yield" if layout.crowded else "pause"}
    return intel(layout, [*with_env(settings), program, *arguments])


def layer(build: Path, name: str) -> Command:
    """What puts a peer's program on Tutti. A build that came before the peer's header is brought up to date."""
    abi = ABIS[name]
    peer(abi)
    if not (build / f"lib/libtutti-mpi-{abi}.so").exists():
        subprocess.run(["cmake", build], check=True, stdout=sys.stderr)
        subprocess.run(["cmake", "--build", build], check=True, stdout=sys.stderr)
    return [f"{build}/bin/tutti", "mpi", "--abi", abi]


def mpi(name: str, launch: Launch, build: Path | None, layout: Layout, arguments: Command) -> list[Command]:
    """The timer under a peer: alone, or with the layer of `build`."""
    return launch(layout, [*(layer(build, name) if build else []), timer(name, "mpi.c", *mpi_flags(name)), *arguments])


def standard(build: Path) -> list[Contender]:
    ucc = {"OMPI_MCA_coll_ucc_enable": 1, "OMPI_MCA_coll_ucc_priority": 100, "OMPI_MCA_coll_ucc_verbose": 2}

    def open_mpi(flavour: Mapping[str, object], under: Path | None = None) -> Launch:
        return partial(mpi, "openmpi", partial(openmpi, flavour), under)

    return [
        Contender("tutti", "tutti", partial(tutti, build, {})),
        Contender("as-nccl", "tutti", partial(nccl, build), has_corners=False),
        Contender("on-openmpi", "layer", open_mpi({}, build), "openmpi", networked=False),
        Contender("on-mpich", "layer", partial(mpi, "mpich", mpich, build), "mpich", networked=False),
        Contender("floor", "floor", floor, has_corners=False),
        Contender("openmpi", "peer", open_mpi({}), "openmpi", "openmpi"),
        Contender("openmpi-ucx", "peer", open_mpi(OVER_UCX), "openmpi", "ucx", networked=False),
        Contender("ucc", "peer", open_mpi(ucc), "openmpi", "ucc", proof="creating ucc_team"),
        Contender("mpich", "peer", partial(mpi, "mpich", mpich, None), "mpich", "mpich"),
        # Its persistent gather and scatter give wrong results, or crash.
        Contender(
            "impi",
            "peer",
            partial(mpi, "impi", intel, None),
            "impi",
            "impi_rt",
            networked=False,
            broken_mode="persistent",
        ),
        Contender("oneccl", "peer", oneccl, "oneccl", "oneccl_cpu", networked=False, has_corners=False),
    ]


def variant(build: Path, words: Sequence[str]) -> Contender:
    """Another Tutti: its name, then settings, and perhaps another build's folder."""
    settings = {name: value for name, equals, value in (word.partition("=") for word in words[1:]) if equals}
    folders = [Path(word).resolve() for word in words[1:] if "=" not in word]
    return Contender(words[0], "tutti", partial(tutti, folders[-1] if folders else build, settings))
