"""Keeps each comparison's rounds in a file, and draws such files as one page, or one of their curves as a picture."""

import argparse
import json
import os
import platform
import re
import shlex
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .contenders import ROOT
from .grid import cores
from .job import BenchError, run_command
from .measure import Row
from .page import plots
from .page.document import Section, document
from .report import Report, Roles, call_text, layout_text

FOLDER = ROOT / "build/bench"
PAGE = "report.html"


def this_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else platform.machine()}, {len(cores())} cores, Linux {platform.release()}"


def typed(target: str, arguments: Sequence[str]) -> str:
    return f'make {target} ARGS="{shlex.join(arguments)}"' if arguments else f"make {target}"


@dataclass
class Results:
    title: str
    roles: Roles
    versions: Mapping[str, str]
    rows: list[Row]
    machine: str = field(default_factory=this_machine)
    command: str = field(default_factory=lambda: shlex.join(["python3", *sys.orig_argv[1:]]))
    date: str = field(default_factory=lambda: time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()))

    @staticmethod
    def load(path: Path) -> "Results":
        try:
            stored = json.loads(path.read_bytes())
            rows = [Row(**{key: cell[key] for key in cell if key != "speed_up"}) for cell in stored["cells"]]
            facts = {key: str(stored.get(key, "")) for key in ("title", "machine", "command", "date")}
            results = Results(roles=dict(stored.get("roles", {})), versions=stored["versions"], rows=rows, **facts)
            if not all(rounds and min(rounds) > 0 for row in results.rows for rounds in row.microseconds.values()):
                raise ValueError("a time is missing, or is not positive")
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise BenchError(f"{path} does not hold a benchmark's results: {error!r}") from None
        return results

    def save(self, path: Path) -> None:
        """Also draws the folder's page again."""
        path.parent.mkdir(parents=True, exist_ok=True)
        report = Report(self.roles, self.rows)
        facts = {key: value for key, value in vars(self).items() if key != "rows"}
        path.write_text(
            json.dumps({**facts, "summary": [*map(asdict, report.means())], "cells": report.cells()}) + "\n"
        )
        print(f"\nEvery round's time is in {path}")
        write_page(all_in(path.parent, path), path.parent / PAGE)

    def section(self) -> Section:
        versions = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        facts = {"Machine": self.machine, "Peers": versions, "Command": self.command, "Date": self.date}
        return Section(self.title, facts, Report(self.roles, self.rows))


def all_in(folder: Path, *also: Path) -> list[Results]:
    """The C library's results come first. Other files may lie beside them."""
    found = []
    for path in sorted({*folder.glob("*.json"), *also}, key=lambda path: (path.stem != "results", path)):
        with suppress(BenchError, OSError):
            found.append(Results.load(path))
    return [results for results in found if results.roles]


def write_page(comparisons: Sequence[Results], path: Path) -> None:
    path.write_text(document([results.section() for results in comparisons]), "utf-8", "xmlcharrefreplace")
    print(f"The report is {path.resolve().as_uri()}")


def write_picture(results: Results, curve: str | None, title: str | None, path: Path) -> None:
    curves = plots.curves(results.rows)
    name = curve or next(iter(curves), "")
    if name not in curves:
        raise BenchError(f"expected a call that was timed at {plots.CURVE_SIZES} sizes or more: {', '.join(curves)}")
    rows = curves[name]
    title = title or f"{call_text(rows[0])}, {layout_text(rows[0].layout) or rows[0].layout}"
    path.write_text(plots.picture(results.section().report, title, rows), "utf-8", "xmlcharrefreplace")
    print(f"{path} shows {name}")


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m bench.results", description=__doc__)
    add = parser.add_argument
    add("files", nargs="*", type=Path, metavar="JSON", help=f"all in {os.path.relpath(FOLDER)} by default")
    add("--html", type=Path, default=FOLDER / PAGE, help=f"where the page goes ({os.path.relpath(FOLDER / PAGE)})")
    add("--svg", type=Path, help="in place of the page, a picture of the first file")
    add("--curve", help="for the picture, as the page names it: 'allreduce in layout 2' (the first)")
    add("--title", help="of the picture (its call and layout)")
    options = parser.parse_args()
    comparisons = [Results.load(path) for path in options.files] or all_in(FOLDER)
    if not comparisons:
        raise BenchError(f"there are no results in {FOLDER}: run make bench")
    if options.svg:
        write_picture(comparisons[0], options.curve, options.title, options.svg)
    else:
        write_page(comparisons, options.html)


if __name__ == "__main__":
    run_command(main)
