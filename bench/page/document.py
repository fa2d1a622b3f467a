"""Lays out the page: for each comparison its summary and its lost cells, then each layout's plots and figures."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, tostring

from ..measure import Row
from ..report import LEVEL, Report, call_text, layout_text, number, size_text
from . import chart, plots
from .markup import Content, style, tag

METHOD = (
    "Contenders take turns in short rounds. A time is the median of the rounds. A speed-up is the median of a peer's "
    "time divided by the contender's in the same round, for the peer that makes it least. Bandwidth is the size, which "
    "is that of a rank's larger buffer, over the time. The dashed line is a floor, such as a bare loop that checks "
    "nothing, timed in the same rounds. Point at a dot for its value."
)


@dataclass(frozen=True)
class Section:
    title: str
    facts: Mapping[str, str]
    report: Report


def table(words: Sequence[str], numbers: Sequence[str], rows: Iterable[Sequence[Content]]) -> Element:
    """Takes the heads of the columns of words, and of the columns of numbers that follow them."""

    def line(kind: str, cells: Sequence[Content]) -> Element:
        texts = (tag(kind, cell) for cell in cells[: len(words)])
        return tag("tr", *texts, *(tag(kind, cell, class_="number") for cell in cells[len(words) :]))

    return tag("div", tag("table", line("th", [*words, *numbers]), *(line("td", row) for row in rows)), class_="scroll")


def ratio(value: float | None) -> Content:
    return tag("span", number(value, 0), class_="lost") if value and value < LEVEL else number(value, 0)


def figures(report: Report, rows: Sequence[Row]) -> Element:
    names = plots.present(report, rows)
    rated = [name for name in names if name in report.rated]
    return table(
        ["layout", "call"],
        ["bytes", *(f"{name} \N{MULTIPLICATION SIGN}" for name in rated), *(f"{name} µs" for name in names)],
        (
            [row.layout, call_text(row), size_text(row.bytes)]
            + [ratio(report.speed_up(row, name)) for name in rated]
            + [number(plots.microseconds(row, name), 0) for name in names]
            for row in rows
        ),
    )


def figure(report: Report, title: str, rows: Sequence[Row], joined: bool) -> Element:
    looks = plots.looks(report)
    names = plots.present(report, rows)
    legend = (tag("span", tag("svg", chart.sample(looks[name]), width=22, height=10), name) for name in names)
    charts = plots.latency(report, rows, joined), plots.bandwidth(report, rows, joined)
    return tag(
        "figure",
        tag("h4", title),
        tag("div", *legend, class_="legend"),
        tag("div", *charts, *plots.speed_ups(report, rows, joined), class_="charts"),
    )


def layout(report: Report, rows: Sequence[Row]) -> Iterator[Element]:
    drawn: list[Row] = []
    for title, curve in plots.curves(rows).items():
        yield figure(report, title, curve, joined=True)
        yield tag("details", tag("summary", "Figures"), figures(report, curve))
        drawn += curve
    others = [row for row in rows if row not in drawn]
    if sized := [row for row in others if row.bytes]:
        yield figure(report, "Calls timed at one or two sizes", sized, joined=False)
    if others:
        yield figures(report, others)


def summary(report: Report) -> Iterator[Element]:
    groups: dict[str, dict[str, list[Content]]] = {}
    for mean in report.means():
        worst = tag("span", ratio(mean.worst), title=mean.worst_cell)
        groups.setdefault(mean.of, {})[mean.contender] = [tag("b", ratio(mean.mean)), worst, str(mean.cells)]
    if not groups:
        return
    yield tag("h3", f"Speed-up over {report.rival}, as a geometric mean")
    rated = [name for name in report.rated if any(name in means for means in groups.values())]
    yield table(
        [""],
        [head for name in rated for head in (name, "worst", "cells")],
        ([of, *(c for name in rated for c in means.get(name, ["-"] * 3))] for of, means in groups.items()),
    )
    ours = [name for name in rated if report.roles[name] != "floor"]
    least = [(min(report.speed_up(row, name) or LEVEL for name in ours), row) for row in report.rows if ours]
    lost = [row for value, row in sorted(least, key=lambda pair: pair[0]) if value < LEVEL]
    yield tag("h3", f"Cells under {LEVEL}: {len(lost)} of {len(report.rows)}")
    if lost:
        yield figures(report, lost)


def section(anchor: str, part: Section) -> Element:
    layouts = list(dict.fromkeys(row.layout for row in part.report.rows))
    facts = (element for name, text in part.facts.items() if text for element in (tag("dt", name), tag("dd", text)))
    links = (tag("a", f"Layout {name}", href=f"#{anchor}-{index}") for index, name in enumerate(layouts))
    element = tag("section", tag("h2", part.title, id=anchor), tag("dl", *facts), tag("nav", *links))
    element.extend(list(summary(part.report)))
    for index, name in enumerate(layouts):
        element.append(tag("h3", f"Layout {name}", tag("small", layout_text(name)), id=f"{anchor}-{index}"))
        element.extend(list(layout(part.report, [row for row in part.report.rows if row.layout == name])))
    return element


def document(parts: Sequence[Section]) -> str:
    title = "Tutti's benchmarks"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        style("chart.css", "page.css"),
    )
    body = tag("body", tag("h1", title), tag("p", METHOD))
    if len(parts) > 1:
        body.append(tag("nav", *(tag("a", part.title, href=f"#part{index}") for index, part in enumerate(parts))))
    body.extend([section(f"part{index}", part) for index, part in enumerate(parts)])
    return f"<!DOCTYPE html>\n{tostring(tag('html', head, body, lang='en'), encoding='unicode', method='html')}\n"
