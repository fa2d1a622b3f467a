"""Turns rounds of times into ratios, and prints them."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from statistics import geometric_mean, median

from .grid import KIB, MIB, NETWORK_LAYOUTS, REDUCTIONS, SHAPED
from .measure import Row

Roles = Mapping[str, str]  # by contender, in the order of the columns


def size_text(size: int) -> str:
    unit, name = next(pair for pair in ((MIB, "Mi"), (KIB, "Ki"), (1, "")) if size % pair[0] == 0)
    return f"{size // unit}{name}" if size else "-"


def cell_text(row: Row) -> str:
    mode = "" if row.mode == "blocking" else f"{row.mode} "
    return f"{mode}{row.collective} {size_text(row.bytes)} in layout {row.layout}"


def speed_up(row: Row, name: str, rivals: Iterable[str]) -> float | None:
    """The median over rounds of a rival's time divided by this contender's, for the rival that makes it least."""
    times = row.microseconds
    ratios = [
        median(theirs / mine for mine, theirs in zip(times[name], times[rival], strict=False))
        for rival in rivals
        if name in times and rival in times
    ]
    return min(ratios, default=None)


class Report:
    def __init__(self, roles: Roles) -> None:
        self.names = list(roles)
        self.peers = [name for name in roles if roles[name] == "peer"]
        self.rated = [name for name in roles if roles[name] != "peer"]
        self.rivals = self.peers or self.names[:1]
        self.rows: list[Row] = []

    def add(self, row: Row) -> None:
        """Prints the row at once, under a heading if its layout is new."""
        columns = [(name, max(10, len(name) + 2)) for name in self.names]
        rated = [(name, max(8, len(name) + 3)) for name in self.rated]
        if not self.rows or self.rows[-1].layout != row.layout:
            rival = "the best peer" if self.peers else self.rivals[0]
            print(f"\nLayout {row.layout}: median microseconds, then (x) the speed-up over {rival}")
            heads = [name.rjust(width) for name, width in columns] + [f"x {name}".rjust(width) for name, width in rated]
            print(f"{'collective':16}{'mode':12}{'type':5}{'bytes':>9}", *heads, sep="")
        self.rows.append(row)
        times = {name: median(rounds) for name, rounds in row.microseconds.items()}
        texts = [number(times.get(name), width) for name, width in columns]
        texts += [number(speed_up(row, name, self.rivals), width) for name, width in rated]
        print(f"{row.collective:16}{row.mode:12}{row.type:5}{size_text(row.bytes):>9}", *texts, sep="", flush=True)

    def groups(self) -> dict[str, list[Row]]:
        one_host = [row for row in self.rows if not row.link_bytes]
        even = [row for row in self.rows if row.layout in ("2x1", "2x2")]
        groups = {
            "one host": one_host,
            "one host, reductions": [row for row in one_host if row.collective in REDUCTIONS],
            "2x1 and 2x2": even,
            "2x1 and 2x2, reductions from 4Mi": [r for r in even if r.collective in REDUCTIONS and r.bytes >= 4 * MIB],
        }
        for row in self.rows:
            groups.setdefault(f"layout {row.layout}", []).append(row)
        return groups

    def summarise(self) -> list[dict[str, object]]:
        print(f"\n{'Speed-up':36}{'contender':14}{'cells':>5}{'geometric mean':>16}   worst cell")
        summary: list[dict[str, object]] = []
        for name in self.rated:
            for group, rows in self.groups().items():
                rated = [(ratio, cell_text(row)) for row in rows if (ratio := speed_up(row, name, self.rivals))]
                if rated:
                    mean = geometric_mean(ratio for ratio, _ in rated)
                    worst, where = min(rated)
                    print(f"{group:36}{name:14}{len(rated):5}{mean:16.2f}   {worst:.2f} at {where}")
                    summary.append({"of": group, "contender": name, "mean": mean, "worst": worst, "worst_cell": where})
        return summary

    def explain_links(self) -> None:
        """Sets each layout's largest allreduce beside the floor's f32 call, which moves the least bytes there are."""
        for layout in [name + rate for rate in ("", SHAPED) for name in NETWORK_LAYOUTS]:
            rows = [row for row in self.rows if row.layout == layout]
            largest = max((row.bytes for row in rows), default=0)
            at = {(row.collective, row.type): row for row in rows if row.bytes == largest}
            stream = at.get(("broadcast", "f32")) if layout.endswith(SHAPED) else None
            for row in (row for (collective, _), row in at.items() if collective == "allreduce"):
                for name in (name for name in self.rated if name in row.link_bytes and name != "floor"):
                    text = f"{row.link_bytes[name] / (2 * row.bytes):.2f} times the least bytes"
                    if stream and "floor" in stream.microseconds:
                        slower = median(row.microseconds[name]) / median(stream.microseconds["floor"])
                        text += f" in {slower:.2f} times a plain TCP stream's time for those"
                    print(f"{name}: {row.type} {cell_text(row)} moves {text}")

    def cells(self) -> list[dict[str, object]]:
        return [
            {**asdict(row), "speed_up": {name: speed_up(row, name, self.rivals) for name in self.rated}}
            for row in self.rows
        ]


def number(value: float | None, width: int) -> str:
    if value is None:
        return "-".rjust(width)
    return f"{value:{width}.{3 if value < 0.5 else 2 if value < 100 else 0}f}"
