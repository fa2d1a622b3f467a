"""Turns rounds of times into ratios, and prints them."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from statistics import geometric_mean, median

from .grid import KIB, MIB, NETWORK_LAYOUTS, REDUCTIONS, SHAPED
from .measure import Row

Roles = Mapping[str, str]  # by contender, in the order of the columns
LEVEL = 0.95  # a speed-up under this is a loss


@dataclass(frozen=True)
class Mean:
    of: str
    contender: str
    cells: int
    mean: float
    worst: float
    worst_cell: str


def size_text(size: int) -> str:
    unit, name = next(pair for pair in ((MIB, "Mi"), (KIB, "Ki"), (1, "")) if size % pair[0] == 0)
    return f"{size // unit}{name}" if size else "-"


def layout_text(name: str) -> str:
    """What a layout's name stands for, or nothing if it is not one of the grid's."""
    if hosts := NETWORK_LAYOUTS.get(name.removesuffix(SHAPED)):
        return f"ranks on hosts {', '.join(map(str, hosts))}{', with links of 1 Gbit/s' * name.endswith(SHAPED)}"
    ranks, _, cores = name.partition("/")
    return f"{ranks} ranks on {f'{cores} cores of ' if cores else ''}one host" if ranks.isdigit() else ""


def call_text(row: Row) -> str:
    """Leaves the usual mode and type unsaid."""
    return " ".join(word for word in (row.mode, row.type, row.collective) if word not in ("blocking", "f32", ""))


def cell_text(row: Row) -> str:
    return f"{call_text(row)}{f' {size_text(row.bytes)}' if row.bytes else ''} in layout {row.layout}"


class Report:
    def __init__(self, roles: Roles, rows: Iterable[Row] = ()) -> None:
        self.roles = roles
        self.names = list(roles)
        self.peers = [name for name in roles if roles[name] == "peer"]
        self.rated = [name for name in roles if roles[name] != "peer"]
        self.rivals = self.peers or self.names[:1]
        self.rival = "the best peer" if len(self.rivals) > 1 else "".join(self.rivals)
        self.rows = list(rows)

    def speed_up(self, row: Row, name: str) -> float | None:
        """The median over rounds of a rival's time divided by this contender's, for the rival that makes it least."""
        times = row.microseconds
        ratios = [
            median(theirs / mine for mine, theirs in zip(times[name], times[rival], strict=False))
            for rival in self.rivals
            if name in times and name in self.rated and rival in times
        ]
        return min(ratios, default=None)

    def add(self, row: Row) -> None:
        """Prints the row at once, under a heading if its layout is new."""
        columns = [(name, max(10, len(name) + 2)) for name in self.names]
        rated = [(name, max(8, len(name) + 3)) for name in self.rated]
        if not self.rows or self.rows[-1].layout != row.layout:
            print(f"\nLayout {row.layout}: median microseconds, then (x) the speed-up over {self.rival}")
            heads = [name.rjust(width) for name, width in columns] + [f"x {name}".rjust(width) for name, width in rated]
            print(f"{'collective':16}{'mode':12}{'type':5}{'bytes':>9}", *heads, sep="")
        self.rows.append(row)
        times = {name: median(rounds) for name, rounds in row.microseconds.items()}
        texts = [number(times.get(name), width) for name, width in columns]
        texts += [number(self.speed_up(row, name), width) for name, width in rated]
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
        if len({row.mode for row in self.rows}) > 1:
            for row in self.rows:
                groups.setdefault(f"mode {row.mode}", []).append(row)
        return groups

    def means(self) -> list[Mean]:
        means = []
        for name in self.rated:
            for group, rows in self.groups().items():
                if rated := [(ratio, cell_text(row)) for row in rows if (ratio := self.speed_up(row, name))]:
                    means.append(Mean(group, name, len(rated), geometric_mean(r for r, _ in rated), *min(rated)))
        return means

    def summarise(self) -> None:
        print(f"\n{'Speed-up':36}{'contender':14}{'cells':>5}{'geometric mean':>16}   worst cell")
        for m in self.means():
            print(f"{m.of:36}{m.contender:14}{m.cells:5}{m.mean:16.2f}   {m.worst:.2f} at {m.worst_cell}")

    def explain_links(self) -> None:
        """Sets each layout's largest allreduce beside the floor's f32 call, which moves the least bytes there are."""
        for layout in [name + rate for rate in ("", SHAPED) for name in NETWORK_LAYOUTS]:
            rows = [row for row in self.rows if row.layout == layout]
            largest = max((row.bytes for row in rows), default=0)
            at = {(row.collective, row.type): row for row in rows if row.bytes == largest}
            stream = at.get(("broadcast", "f32")) if layout.endswith(SHAPED) else None
            for row in (row for (collective, _), row in at.items() if collective == "allreduce"):
                where = f"allreduce {size_text(row.bytes)} in layout {layout}"
                for name in (name for name in self.rated if name in row.link_bytes and name != "floor"):
                    text = f"{row.link_bytes[name] / (2 * row.bytes):.2f} times the least bytes"
                    if stream and "floor" in stream.microseconds:
                        slower = median(row.microseconds[name]) / median(stream.microseconds["floor"])
                        text += f" in {slower:.2f} times a plain TCP stream's time for those"
                    print(f"{name}: {row.type} {where} moves {text}")

    def cells(self) -> list[dict[str, object]]:
        return [
            {**asdict(row), "speed_up": {name: self.speed_up(row, name) for name in self.rated}} for row in self.rows
        ]


def number(value: float | None, width: int) -> str:
    if value is None:
        return "-".rjust(width)
    return f"{value:{width}.{3 if value < 0.5 else 2 if value < 100 else 0}f}"
