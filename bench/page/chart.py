"""Draws values against message sizes, in SVG. chart.css has the colours."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil, floor, log2, log10
from xml.etree.ElementTree import Element

from .markup import tag

WIDTH, HEIGHT = 340, 230
LEFT, RIGHT, TOP, BOTTOM = 46, 316, 26, 206  # of the area between the axes


@dataclass(frozen=True)
class Point:
    bytes: int
    value: float
    label: str


@dataclass(frozen=True)
class Series:
    name: str
    look: str  # classes of chart.css
    points: Sequence[Point]


@dataclass(frozen=True)
class Axis:
    ticks: Sequence[tuple[float, str]]  # rising; the first and the last are its ends
    warp: Callable[[float], float]

    def place(self, value: float, start: int, end: int) -> float:
        low, high = self.warp(self.ticks[0][0]), self.warp(self.ticks[-1][0])
        return start + (end - start) * (self.warp(value) - low) / (high - low)


def powers(low: float, high: float, most: int) -> range:
    """At most `most` whole exponents, evenly spaced, that span these two."""
    first = floor(low)
    span = max(1, ceil(high) - first)
    step = ceil(span / (most - 1))
    return range(first, first + span + step, step)


def size_axis(sizes: Sequence[int]) -> Axis:
    exponents = powers(log2(min(sizes)), log2(max(sizes)), 6)
    return Axis([(2**e, f"{2 ** (e % 10)} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[e // 10]}") for e in exponents], log2)


def time_axis(microseconds: Sequence[float]) -> Axis:
    def name(exponent: int) -> str:
        unit = min(2, max(-1, exponent // 3))
        return f"{10.0 ** (exponent - 3 * unit):g} {('ns', 'µs', 'ms', 's')[unit + 1]}"

    return Axis([(10**e, name(e)) for e in powers(log10(min(microseconds)), log10(max(microseconds)), 9)], log10)


def ratio_axis(ratios: Sequence[float]) -> Axis:
    """Always shows 1, and some room under it."""
    exponents = range(floor(log2(min(0.5, *ratios))), ceil(log2(max(2, *ratios))) + 1)
    return Axis([(2**e, f"{2.0**e:g}\N{MULTIPLICATION SIGN}") for e in exponents], log2)


def linear_axis(values: Sequence[float]) -> Axis:
    decade = 10.0 ** floor(log10(max(values) / 6))
    step = next(decade * factor for factor in (1, 2, 5, 10, 20) if max(values) <= 6 * decade * factor)
    return Axis([(step * i, f"{step * i:g}") for i in range(ceil(max(values) / step) + 1)], float)


def grid(across: Axis, up: Axis) -> Iterator[Element]:
    for value, text in up.ticks:
        y = up.place(value, BOTTOM, TOP)
        level = up.warp is log2 and value == 1
        yield tag("path", d=f"M{LEFT} {y:.1f}H{RIGHT}", class_="level" if level else "rule")
        yield tag("text", text, x=LEFT - 6, y=y + 3.5, text_anchor="end")
    for value, text in across.ticks:
        x = across.place(value, LEFT, RIGHT)
        yield tag("path", d=f"M{x:.1f} {BOTTOM}v4", class_="rule")
        yield tag("text", text, x=x, y=BOTTOM + 16, text_anchor="middle")


def marks(series: Series, across: Axis, up: Axis, joined: bool) -> Element:
    points = sorted(series.points, key=lambda point: point.bytes)
    places = [(across.place(point.bytes, LEFT, RIGHT), up.place(point.value, BOTTOM, TOP)) for point in points]
    group = tag("g", class_=series.look)
    if joined:
        group.append(tag("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in places)))
    for point, (x, y) in zip(points, places, strict=True):
        group.append(tag("circle", tag("title", f"{series.name}: {point.label}"), cx=x, cy=y, r=2))
    return group


def chart(title: str, axis: Callable[[Sequence[float]], Axis], all_series: Sequence[Series], joined: bool) -> Element:
    """The first series lies on top. There must be a point."""
    points = [point for series in all_series for point in series.points]
    across, up = size_axis([point.bytes for point in points]), axis([point.value for point in points])
    return tag(
        "svg",
        tag("text", title, x=4, y=13, class_="title"),
        *grid(across, up),
        *(marks(series, across, up, joined) for series in reversed(all_series)),
        class_="chart",
        viewBox=f"0 0 {WIDTH} {HEIGHT}",
        role="img",
        aria_label=title,
    )


def sample(look: str) -> Element:
    """A short piece of a series, for a legend."""
    return tag("g", tag("polyline", points="0,5 22,5"), tag("circle", cx=11, cy=5, r=2), class_=look)
