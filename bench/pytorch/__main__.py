"""Times torch.distributed on Tutti, on Gloo and on a backend that does nothing. bench/README.md states the method."""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import torch

from .. import grid
from ..__main__ import list_of, one_of, size
from ..grid import KIB, MIB
from ..job import run_command
from ..measure import Row
from ..progress import progress
from ..report import Report, cell_text
from ..results import FOLDER, Results
from . import calls, world

SIZES = [8, 128, KIB, 16 * KIB, 256 * KIB, MIB, 4 * MIB, 16 * MIB, 64 * MIB]
JOBS = ["decode", "ddp", "fsdp2"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("make bench-torch ARGS=", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", type=one_of(["calls", *JOBS]), metavar="PART", help=f"calls, {', '.join(JOBS)} (all)")
    add(
        "-l", "--layouts", type=list_of(grid.layout_named), default="2,4/2", help="RANKS[/CORES]; GPT-2 takes the first"
    )
    add("-c", "--collectives", type=list_of(one_of(grid.COLLECTIVES)), default=grid.COLLECTIVES)
    add("-s", "--sizes", type=list_of(size), default=SIZES, help="bytes of a rank's larger tensor")
    add("-t", "--types", type=list_of(one_of(list(calls.DTYPES))), default=list(calls.DTYPES))
    add("-m", "--modes", type=list_of(one_of(["blocking", "nonblocking"])), default=["blocking"])
    add("-r", "--rounds", type=int, choices=range(1, 1000), metavar="N", help="7, and 21 for decoding")
    add("--json", type=Path, default=FOLDER / "pytorch.json", help="where every round's time goes")
    options = parser.parse_args()
    if any(layout.networked for layout in options.layouts):
        parser.error("expected layouts on one host")
    return options


def time_calls(options: argparse.Namespace) -> Iterator[Row]:
    cells = list(grid.cells(options.collectives, options.sizes, options.types, options.modes))
    for layout in options.layouts:
        program = partial(calls.measure, cells, layout.name, options.rounds or 7)
        yield from progress(world.run(layout, program), len(cells))


def time_model(job: str, options: argparse.Namespace) -> Iterator[Row]:
    from . import models  # Transformers takes seconds to import

    rounds = options.rounds or (21 if job == "decode" else 7)
    yield from world.run(options.layouts[0], partial(models.measure, job, options.layouts[0].name, rounds))


def summarise(report: Report) -> None:
    print()
    single = [row for row in report.rows if row.collective in grid.COLLECTIVES]
    bands = {"up to 256Ki": range(256 * KIB + 1), "from 4Mi": range(4 * MIB, 1 << 62), "at any size": range(1 << 62)}
    for layout in dict.fromkeys(row.layout for row in single):
        for band, sizes in bands.items():
            if rows := [row for row in single if row.layout == layout and row.bytes in sizes]:
                rated = [(report.speed_up(row, "tutti") or 0, cell_text(row)) for row in rows]
                mean, (worst, where) = geometric_mean(ratio for ratio, _ in rated), min(rated)
                print(f"Layout {layout}, {band}: {mean:.1f} times Gloo's speed, and at worst {worst:.1f} at {where}")
    for row in report.rows:
        if row.bytes <= 8:
            pairs = list(zip(row.microseconds["tutti"], row.microseconds["nothing"], strict=True))
            more_us, ratio = median(ours - floor for ours, floor in pairs), median(a / b for a, b in pairs)
            print(f"{cell_text(row)}: {more_us:.2f} microseconds more than doing nothing, or {ratio:.3f} times")


def main() -> None:
    options = parse_arguments()
    report = Report(world.ROLES)
    for part in options.parts or ["calls", *JOBS]:
        for row in time_calls(options) if part == "calls" else time_model(part, options):
            report.add(row)
    summarise(report)
    Results("PyTorch", world.ROLES, {"gloo": f"of PyTorch {torch.__version__}"}, report.rows).save(options.json)


if __name__ == "__main__":
    run_command(main)
