"""Chooses what to draw: latency, bandwidth and speed-up, for each call that was timed at several sizes."""

from collections.abc import Callable, Iterable, Sequence
from itertools import cycle
from statistics import median
from xml.etree.ElementTree import Element, tostring

from ..measure import Row
from ..report import Report, call_text, cell_text
from . import chart
from .chart import Point, Series
from .markup import style, tag

CURVE_SIZES = 3  # fewer make no curve

Value = Callable[[Row, str], float | None]  # of a contender in a cell


def looks(report: Report) -> dict[str, str]:
    """Tutti in any form is warm, and its peers are cool."""
    warm, cool = cycle(range(4)), cycle(range(6))
    return {
        name: role if role == "floor" else f"peer-{next(cool)}" if role == "peer" else f"{role} tutti-{next(warm)}"
        for name, role in report.roles.items()
    }


def curves(rows: Iterable[Row]) -> dict[str, list[Row]]:
    calls: dict[str, list[Row]] = {}
    for row in rows:
        if row.bytes:
            calls.setdefault(f"{call_text(row)} in layout {row.layout}", []).append(row)
    return {name: cells for name, cells in calls.items() if len({row.bytes for row in cells}) >= CURVE_SIZES}


def present(report: Report, rows: Sequence[Row]) -> list[str]:
    return [name for name in report.roles if any(name in row.microseconds for row in rows)]


def microseconds(row: Row, name: str) -> float | None:
    return median(row.microseconds[name]) if name in row.microseconds else None


def gigabytes_a_second(row: Row, name: str) -> float | None:
    time = microseconds(row, name)
    return row.bytes / time / 1000 if time else None


def series(report: Report, rows: Sequence[Row], value_of: Value, form: str) -> list[Series]:
    found = []
    for name, look in looks(report).items():
        values = [(row, value) for row in rows if (value := value_of(row, name))]
        if points := [Point(row.bytes, value, f"{form.format(value)} at {cell_text(row)}") for row, value in values]:
            found.append(Series(name, look, points))
    return found


def latency(report: Report, rows: Sequence[Row], joined: bool = True) -> Element:
    times = series(report, rows, microseconds, "{:,.2f} µs")
    return chart.chart("Time of a call", chart.time_axis, times, joined)


def bandwidth(report: Report, rows: Sequence[Row], joined: bool = True) -> Element:
    rates = series(report, rows, gigabytes_a_second, "{:.3g} GB/s")
    return chart.chart("Bandwidth, GB/s", chart.linear_axis, rates, joined)


def speed_ups(report: Report, rows: Sequence[Row], joined: bool = True) -> list[Element]:
    """No chart where nobody has a rival."""
    ratios = series(report, rows, report.speed_up, "{:.2f}")
    return [chart.chart(f"Speed-up over {report.rival}", chart.ratio_axis, ratios, joined)] if ratios else []


def picture(report: Report, title: str, rows: Sequence[Row]) -> str:
    """One curve's latency and speed-up as a file of its own."""
    charts = [latency(report, rows), *speed_ups(report, rows)]
    names = present(report, rows)
    margin, line, column = 12, 16, 40 + 5 * max(map(len, names))
    width, per_line = chart.WIDTH * len(charts) + 2 * margin, max(1, chart.WIDTH * len(charts) // column)
    top = 2 * margin + line
    legend = top + chart.HEIGHT + line // 2
    height = legend + line * -(-len(names) // per_line) + margin // 2
    svg = tag(
        "svg",
        style("chart.css"),
        tag("rect", width=width, height=height, rx=8, class_="paper"),
        tag("text", title, x=margin + 4, y=2 * margin, class_="title", style="font-size: 13px"),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width} {height}",
        width=width * 5 // 4,
        height=height * 5 // 4,
    )
    for index, part in enumerate(charts):
        place = {"x": margin + index * chart.WIDTH, "y": top, "width": chart.WIDTH, "height": chart.HEIGHT}
        svg.append(tag("svg", part, **place))
    for index, name in enumerate(names):
        shift = f"translate({margin + 4 + index % per_line * column} {legend + index // per_line * line})"
        svg.append(tag("g", chart.sample(looks(report)[name]), tag("text", name, x=27, y=8), transform=shift))
    return tostring(svg, encoding="unicode") + "\n"
