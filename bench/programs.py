"""Times unchanged MPI programs with and without Tutti. bench/README.md states the method."""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

from . import contenders, grid, network
from .contenders import ROOT, Command, Launch, peer, with_env
from .job import BenchError, run_command
from .measure import Row
from .report import LEVEL
from .results import FOLDER, Results, typed

Times = dict[tuple[str, int], float]  # microseconds, by name and bytes

LAUNCHES: dict[str, Launch] = {
    "openmpi": partial(contenders.openmpi, {}),
    "mpich": contenders.mpich,
    "impi": contenders.intel,
}
NONBLOCKING = ["allreduce", "reduce", "reduce_scatter", "bcast", "barrier"]
NONBLOCKING += [name + form for name in ("allgather", "gather", "scatter", "alltoall") for form in ("", "v")]


@dataclass(frozen=True)
class Program:
    mpi: str
    command: Command
    read: Callable[[str, float], Times]  # from its output and its seconds


def read_imb(output: str, _seconds: float) -> Times:
    times: Times = {}
    for name, table in re.findall(r"# Benchmarking (\w+)(.*?)(?=# Benchmarking|\Z)", output, re.DOTALL):
        rows = [line.split() for line in table.splitlines()]
        heads = next(row for row in rows if "#repetitions" in row)
        for row in (dict(zip(heads, row, strict=True)) for row in rows if len(row) == len(heads) and row[0].isdigit()):
            # It prints two decimals.
            times[name, int(row.get("#bytes", 0))] = max(0.01, float(row.get("t_max[usec]") or row["t_pure[usec]"]))
    return times


def imb(binary: str, names: list[str], ranks: int, _folder: Path) -> list[Program]:
    return [Program("impi", [f"{peer('impi')}/bin/{binary}", "-npmin", str(ranks), *names], read_imb)]


def hpcc(ranks: int, folder: Path) -> list[Program]:
    subprocess.run([ROOT / "scripts/clients.sh", "debian"], check=True)
    usr = ROOT / "build/clients/debian/usr"
    example = (usr / "share/doc/hpcc/examples/_hpccinf.txt").read_text()
    for name, value in (("Ns", 1000), ("Ps", 1), ("Qs", ranks)):
        example = re.sub(rf"^\d+(?= +{name}$)", str(value), example, flags=re.MULTILINE)
    (folder / "hpccinf.txt").write_text(example)

    def read(_output: str, seconds: float) -> Times:
        results = folder / "hpccoutf.txt"
        if "\nSuccess=1\n" not in results.read_text():
            raise BenchError("hpcc's verification failed")
        results.unlink()
        return {("hpcc", 0): seconds * 1e6}

    libraries = f"{peer('openmpi')}/lib:{next(usr.glob('lib/*/blas'))}"
    return [Program("openmpi", [*with_env({"LD_LIBRARY_PATH": libraries}), f"{usr}/bin/hpcc"], read)]


def costs(_ranks: int, folder: Path) -> list[Program]:
    def read(output: str, _seconds: float) -> Times:
        return {(name, 0): float(value) for name, value in re.findall(r"^(.*): ([\d.]+)$", output, re.MULTILINE)}

    for name in ("openmpi", "mpich"):
        flags = contenders.mpi_flags(name)
        subprocess.run(["cc", "-O2", ROOT / "bench/costs.c", *flags, "-o", folder / name], check=True)
    return [Program(name, [str(folder / name)], read) for name in ("openmpi", "mpich")]


SUITES: dict[str, Callable[[int, Path], list[Program]]] = {
    "imb": partial(imb, "IMB-MPI1", [*NONBLOCKING, "reduce_scatter_block"]),
    "imb-nbc": partial(imb, "IMB-NBC", [f"I{name}_pure" for name in NONBLOCKING]),
    "hpcc": hpcc,
    "costs": costs,
}


def run(program: Program, before: Command, layout: grid.Layout, folder: Path) -> Times:
    (command,) = LAUNCHES[program.mpi](layout, [*before, *program.command])
    started = time.monotonic()
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    seconds = time.monotonic() - started
    if done.returncode or ("TUTTI_MPI_REPORT=1" in before and not re.search(r"tutti: [1-9]\d* calls", done.stderr)):
        raise BenchError(f"{' '.join(command)} failed, or Tutti handled nothing:\n{done.stdout}{done.stderr}")
    return program.read(done.stdout, seconds)


def compare(program: Program, options: argparse.Namespace, folder: Path) -> list[Row]:
    layout = grid.layout_named(str(options.ranks))
    layer = contenders.layer(options.build.resolve(), program.mpi)
    # Counting costs time, so this run only shows that the layer is at work.
    run(program, ["env", "TUTTI_MPI_REPORT=1", *layer], layout, folder)
    rounds = [[run(program, before, layout, folder) for before in ([], layer)] for _ in range(options.rounds)]
    ratios = {cell: median(plain[cell] / tutti[cell] for plain, tutti in rounds) for cell in rounds[0][0]}
    print(f"\n{'median microseconds':28}{'bytes':>8}{program.mpi:>14}{'on Tutti':>14}{'speed-up':>10}")
    for (name, size), ratio in ratios.items():
        plain, tutti = (median(times[name, size] for times in column) for column in zip(*rounds, strict=True))
        print(f"{name:28}{size:8}{plain:14.3f}{tutti:14.3f}{ratio:10.2f}{' <' * (ratio < LEVEL)}")
    below = sum(ratio < LEVEL for ratio in ratios.values())
    print(f"{len(ratios)} cells: geometric mean {geometric_mean(ratios.values()):.2f}, {below} under {LEVEL}")
    columns = dict(zip((program.mpi, f"on-{program.mpi}"), zip(*rounds, strict=True), strict=True))
    return [
        Row(layout.name, *cell, "", {name: [times[cell] for times in column] for name, column in columns.items()})
        for cell in ratios
    ]


def save(rows: list[Row]) -> None:
    mpis = [name for name in LAUNCHES if any(name in row.microseconds for row in rows)]
    roles = {f"on-{name}": "layer" for name in mpis} | dict.fromkeys(mpis, "peer")
    versions = {peer.name: peer.version() for peer in contenders.standard(ROOT) if peer.name in mpis}
    command = typed("bench-mpi", sys.argv[1:-1])
    Results("Whole MPI programs", roles, versions, rows, command=command).save(FOLDER / "programs.json")


def main() -> None:
    parser = argparse.ArgumentParser("make bench-mpi ARGS=", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="NAME", help=", ".join(SUITES))
    parser.add_argument("-n", "--ranks", type=int, choices=range(2, 65), metavar="N", default=2)
    parser.add_argument("-r", "--rounds", type=int, choices=range(1, 1000), metavar="N", default=7)
    parser.add_argument("--build", type=Path, default=ROOT / "build/release", help="the build of Tutti to time")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not set(options.suites) <= set(SUITES):
        parser.error(f"expected some of {', '.join(SUITES)}")
    network.start_loopback()
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as folder:
        # The outer run installs what is missing, while it still has the machine's network.
        programs = [p for name in options.suites or SUITES for p in SUITES[name](options.ranks, Path(folder))]
        for program in programs:
            contenders.layer(options.build.resolve(), program.mpi)
            if options.inside:
                rows += compare(program, options, Path(folder))
    if options.inside:
        save(rows)
    else:
        command = [*network.fresh(), sys.executable, "-m", "bench.programs", *sys.argv[1:], "--inside"]
        sys.exit(subprocess.run(command, check=False).returncode)


if __name__ == "__main__":
    run_command(main)
