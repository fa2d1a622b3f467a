"""The page and the picture that end `make bench`, from rounds whose right figures are known."""

import contextlib
import io
import os
import pty
import subprocess
import sys
import tempfile
import unittest
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

from bench.measure import Row
from bench.results import Results

ODD = "</title></svg><script>\"é\" & 'x'"
ROLES = {"tutti": "tutti", "floor": "floor", ODD: "peer"}


def row(size, tutti, peer, collective="allreduce", layout="2", **more):
    return Row(
        layout, collective, size, "f32", {"tutti": [tutti] * 3, "floor": [tutti / 2] * 3, ODD: [peer] * 3}, **more
    )


ROWS = [row(1024, 1, 4), row(16384, 10, 20), row(1 << 20, 1000, 500), row(0, 1, 8, "barrier", ODD)]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tree = ElementTree.TreeBuilder()
        self.handle_data, self.handle_endtag = self.tree.data, self.tree.end
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tree.start(tag, dict(attributes))
        if tag == "meta":
            self.tree.end(tag)


def command(*arguments):
    words = [sys.executable, "-B", "-m", "bench.results", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, check=False)


def reading(chart, label):
    """The ticks beside a dot and under it."""
    dot = next(dot for dot in chart.findall(".//{*}circle") if dot.findtext("{*}title") == f"{label} in layout 2")
    x, y = float(dot.get("cx")), float(dot.get("cy")) + 3.5
    up = [tick for tick in chart.findall("{*}text[@text-anchor='end']") if abs(float(tick.get("y")) - y) < 5]
    across = [tick for tick in chart.findall("{*}text[@text-anchor='middle']") if float(tick.get("x")) == x]
    return [tick.text for tick in up + across]


class ReportTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def page(self, rows, name="results.json", title="C", roles=ROLES):
        with contextlib.redirect_stdout(io.StringIO()):
            Results(title, roles, {ODD: ODD}, rows).save(self.folder / name)
        return Page((self.folder / "report.html").read_text("utf-8")).tree.close()

    def test_dots_lie_at_their_values(self):
        charts = {chart.get("aria-label"): chart for chart in self.page(ROWS).findall(".//svg[@role]")}
        self.assertEqual(reading(charts["Time of a call"], "tutti: 10.00 µs at allreduce 16Ki"), ["10 µs", "16 KiB"])
        self.assertEqual(reading(charts["Time of a call"], "tutti: 1,000.00 µs at allreduce 1Mi"), ["1 ms", "1 MiB"])
        self.assertEqual(reading(charts["Bandwidth, GB/s"], "floor: 2.05 GB/s at allreduce 1Ki"), ["2", "1 KiB"])
        ratio = reading(charts[f"Speed-up over {ODD}"], "tutti: 0.50 at allreduce 1Mi")
        self.assertEqual(ratio, ["0.5\N{MULTIPLICATION SIGN}", "1 MiB"])

    def test_tables(self):
        page = self.page(ROWS)
        lines = [["".join(cell.itertext()) for cell in line] for line in page.iter("tr")]
        self.assertIn(["one host", "2.38", "0.50", "4", "4.76", "1.00", "4"], lines)
        self.assertIn([ODD, "barrier", "-", "8.00", "16.00", "1.00", "0.50", "8.00"], lines)
        self.assertIn("Cells under 0.95: 1 of 4", [heading.text for heading in page.iter("h3")])

    def test_names_stay_text_and_nothing_is_fetched(self):
        page = self.page(ROWS, title=ODD)
        self.assertEqual(page.findtext(".//h2"), ODD)
        self.assertFalse(page.findall(".//script") + page.findall(".//link") + page.findall(".//*[@src]"))
        self.assertNotRegex(page.findtext(".//style"), "url|import")
        anchors = {f"#{element.get('id')}" for element in page.findall(".//*[@id]")}
        self.assertLess({link.get("href") for link in page.iter("a")}, anchors)

    def test_each_comparison_in_the_folder_has_a_section(self):
        (self.folder / "other.json").write_text("[1]")
        self.page([row(0, 5, 9, "a training step", mode="")], "pytorch.json", "PyTorch")
        self.assertEqual([heading.text for heading in self.page(ROWS).iter("h2")], ["C", "PyTorch"])

    def test_any_sizes_times_and_contenders_stay_inside_the_chart(self):
        wide = [row(1, 0.004, 3e7), row(999, 1, 1), row(1 << 30, 9e6, 2)]
        flat = [row(size, 1, 1) for size in (1024, 1025, 1026)]
        for rows in (wide, flat, flat[:1]):
            for roles in (ROLES, {"tutti": "tutti"}, {ODD: "peer", "floor": "floor"}):
                dots = self.page(rows, roles=roles).findall(".//svg[@role]//circle")
                self.assertTrue(dots)
                self.assertTrue(all(46 <= float(d.get("cx")) <= 316 and 26 <= float(d.get("cy")) <= 206 for d in dots))

    def test_picture(self):
        self.page(ROWS)
        arguments = self.folder / "results.json", "--svg", self.folder / "plot.svg"
        self.assertEqual(command(*arguments).returncode, 0)
        picture = ElementTree.parse(self.folder / "plot.svg")
        self.assertEqual(
            reading(picture.find(".//{*}svg[@role]"), "tutti: 1.00 µs at allreduce 1Ki"), ["1 µs", "1 KiB"]
        )
        self.assertIn(ODD, [text.text for text in picture.findall(".//{*}text")])
        self.assertIn("or more: allreduce in layout 2\n", command(*arguments, "--curve", "scan").stderr)

    def test_a_bad_file_is_named(self):
        self.page(ROWS)
        good = (self.folder / "results.json").read_text()
        for text in ("", "[]", good[:99], good.replace("[1, 1, 1]", "[]"), good.replace("[1, 1, 1]", "[0]")):
            (self.folder / "bad.json").write_text(text)
            self.assertRegex(command(self.folder / "bad.json").stderr, "^bench: .*bad.json does not hold")

    def test_a_terminal_sees_progress(self):
        ours, theirs = pty.openpty()
        program = "from bench.progress import progress; print(*progress('ab', 2))"
        done = subprocess.run([sys.executable, "-Bc", program], stdout=subprocess.PIPE, stderr=theirs, check=True)
        self.assertEqual(done.stdout, b"a b\n")
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal says that it has been closed
            while True:
                shown += os.read(ours, 4096)
        self.assertRegex(shown, rb"\[#{12} {12}\] 1 of 2 cells.*\[#{24}\] 2 of 2 cells.*\r\033\[K$")


unittest.main()
