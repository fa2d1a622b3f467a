"""Times Tutti beside Open MPI, UCC, MPICH, Intel MPI and a bare floor. bench/README.md states the method."""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import TypeVar

from . import contenders, grid, network
from .contenders import ROOT, Contender
from .grid import Cell, Layout
from .job import BenchError, run_command
from .measure import Effort, Field, Row
from .progress import progress
from .report import Report
from .results import Results, typed, write_page

T = TypeVar("T")

ONE_HOST = "2,4/2"
NETWORK = ",".join([*grid.NETWORK_LAYOUTS, f"2x1{grid.SHAPED}", f"2x2{grid.SHAPED}"])
EXAMPLES = """examples:
  make bench
  make bench ARGS="-l 2 -c allreduce,alltoall -s 8,16k,4M"
  make bench ARGS="-l 2,3,4,8,16 -x 100"
  make bench ARGS="-l 2x2 -s 4M -w tutti,floor --also 'ring TUTTI_TUNE=ring'"
  make bench ARGS="-l host -w tutti --also 'before ../old/build/release'"
"""


def list_of(read: Callable[[str], T]) -> Callable[[str], list[T]]:
    def parse(text: str) -> list[T]:
        try:
            return [read(word.strip()) for word in text.split(",")]
        except ValueError as error:
            raise argparse.ArgumentTypeError(f'"{text}": {error}') from None

    return parse


def one_of(names: Sequence[str]) -> Callable[[str], str]:
    def parse(text: str) -> str:
        for name in names:
            if name.replace("-", "_") == text.lower().replace("-", "_"):
                return name
        raise ValueError(f"expected some of {', '.join(names)}")

    return parse


def size(text: str) -> int:
    match = re.fullmatch(r"(\d+)\s*([kmg]?)i?b?", text.lower())
    if not match or not 0 < (value := int(match[1]) << 10 * " kmg".index(match[2] or " ")) <= 1 << 30:
        raise ValueError("expected sizes from 1 to 1G, such as 8,16k,4M")
    return value


def layouts(text: str) -> list[Layout]:
    return list_of(grid.layout_named)(text.replace("host", ONE_HOST).replace("network", NETWORK))


def parse_arguments() -> argparse.Namespace:
    names = [contender.name for contender in contenders.standard(ROOT)]
    parser = argparse.ArgumentParser(
        "make bench ARGS=", description=__doc__, epilog=EXAMPLES, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add(
        "-l",
        "--layouts",
        type=layouts,
        default="host,network",
        help=f"RANKS[/CORES], host = {ONE_HOST}, network = {NETWORK}",
    )
    add("-c", "--collectives", type=list_of(one_of(grid.CALLS)), help=", ".join(grid.CALLS))
    add("-m", "--modes", type=list_of(one_of(grid.MODES)), help=", ".join(grid.MODES))
    add("-x", "--corners", type=int, metavar="N", help="in place of the grid, N random cells up to the largest size")
    add("--seed", default="0", help="chooses the corners (0)")
    add("-s", "--sizes", type=list_of(size), help="bytes of a rank's larger buffer")
    add("-t", "--types", type=list_of(one_of(["f32", "bf16"])), help="f32, and bf16 for Tutti's reductions")
    add("-w", "--who", type=list_of(one_of(names)), default=names, help=", ".join(names))
    add("-r", "--rounds", type=int, choices=range(1, 1000), metavar="N", help="7 on one host, 5 between hosts")
    add("--budget-ms", type=float, default=6, help="for one contender in one round (6)")
    add("--build", type=Path, default=ROOT / "build/release", help="the build of Tutti to time")
    add(
        "--also",
        type=shlex.split,
        action="append",
        default=[],
        metavar="'NAME [BUILD] [SETTING=VALUE...]'",
        help="another Tutti",
    )
    add("--json", type=Path, default=ROOT / "build/bench/results.json", help="where every round's time goes")
    add("--replay", type=Path, metavar="JSON", help="report on an earlier run, for the contenders of --who")
    add("--inside", help=argparse.SUPPRESS)
    return parser.parse_args()


def chosen(options: argparse.Namespace) -> list[Contender]:
    build = options.build.resolve()
    everyone = [contender for contender in contenders.standard(build) if contender.name in options.who]
    everyone += [contenders.variant(build, words) for words in options.also if words]
    return sorted(everyone, key=lambda contender: ("tutti", "layer", "floor", "peer").index(contender.role))


def cells_of(layout: Layout, options: argparse.Namespace) -> list[Cell]:
    collectives: Sequence[str] = grid.COLLECTIVES
    sizes: Sequence[int] = grid.NETWORK_SIZES if layout.networked else grid.SIZES
    types = ["f32", "bf16"] if layout.networked else ["f32"]
    if layout.name.endswith(grid.SHAPED):
        collectives, sizes, types = ("allreduce", "broadcast"), [64 * grid.MIB], ["f32"]
    elif layout.name in ("3+2", "round-robin"):
        collectives = grid.REDUCTIONS
    sizes = sorted(options.sizes or sizes)
    if options.corners:
        calls, modes = options.collectives or grid.CALLS, options.modes or grid.MODES
        return grid.draw(options.corners, calls, sizes[-1], modes, f"{options.seed} {layout.name}")
    return list(
        grid.cells(options.collectives or collectives, sizes, options.types or types, options.modes or ["blocking"])
    )


def measure_inside(layout: Layout, options: argparse.Namespace) -> None:
    """Runs in the layout's namespaces, and prints a line of JSON for each cell."""
    rounds = 5 if layout.networked else 7
    if layout.name.endswith(grid.SHAPED):
        subprocess.run([os.environ["HOSTS"], "shape", grid.SHAPED[1:]], check=True)
        rounds = 3
    network.start_loopback()
    cells = cells_of(layout, options)
    effort = Effort(options.rounds or rounds, options.budget_ms)
    with closing(Field(layout, chosen(options), max((cell.bytes for cell in cells), default=0), effort)) as field:
        for cell in cells:
            print(json.dumps(asdict(field.measure(cell))), flush=True)


def isolation(layout: Layout, everyone: Sequence[Contender]) -> list[str] | None:
    """The start of a command that keeps the launchers off the machine's network, or None if there is no such way."""
    if layout.networked:
        possible = os.geteuid() == 0 and shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
        if not possible:
            print(f"\nLayout {layout.name} is skipped: hosts are network namespaces, which need root and iproute2")
        return [str(ROOT / "scripts/hosts.sh"), "run", "2"] if possible else None
    return network.fresh() if any(contender.role in ("peer", "layer") for contender in everyone) else []


def measure(options: argparse.Namespace, everyone: Sequence[Contender]) -> Iterator[Row]:
    for layout in options.layouts:
        if (prefix := isolation(layout, everyone)) is None:
            continue
        command = [*prefix, sys.executable, "-m", "bench", *sys.argv[1:], "--inside", layout.name]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env={**os.environ, "PYTHONPATH": str(ROOT)}) as inside:
            yield from (Row(**json.loads(line)) for line in inside.stdout or ())
        if inside.returncode:
            raise BenchError(f"layout {layout.name} failed")


def main() -> None:
    options = parse_arguments()
    if options.inside:
        measure_inside(grid.layout_named(options.inside), options)
        return
    everyone = chosen(options)
    report = Report({contender.name: contender.role for contender in everyone})
    if options.replay:
        results = replace(Results.load(options.replay), roles=report.roles)
        rows = iter(results.rows)
    else:
        versions = {contender.name: contender.version() for contender in everyone if contender.role == "peer"}
        for contender in (contender for contender in everyone if contender.role == "layer"):
            contenders.layer(options.build.resolve(), contender.prefix)  # while there is a network to install from
        results = Results("C and MPI", report.roles, versions, report.rows, command=typed("bench", sys.argv[1:]))
        rows = progress(measure(options, everyone), sum(len(cells_of(layout, options)) for layout in options.layouts))
    print(results.machine, *(f"{name} {version}" for name, version in results.versions.items()), sep="; ")
    try:
        for row in rows:
            report.add(row)
        report.summarise()
        report.explain_links()
    finally:
        if options.replay:
            write_page([results], options.replay.with_suffix(".html"))
        elif report.rows:  # a run that was cut short keeps what it has
            results.save(options.json)


if __name__ == "__main__":
    run_command(main)
