"""Runs the manual's commands and samples in the folder that test_docs.sh prepares, and follows its links."""

import os
import re
import subprocess
import sys
from pathlib import Path

SOURCE = Path(os.environ["SOURCE"])
PAGES = [SOURCE / "README.md", SOURCE / "bench/README.md", *sorted(SOURCE.glob("docs/*.md"))]
# These have tests of their own, which also cover any line that another page quotes from them.
TESTED_ELSEWHERE = [page for page in PAGES if page.stem in ("python", "pytorch", "nccl", "cuda")]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
INLINE_COMMAND = re.compile(r"`((?:make [a-z]|tutti [a-z]+ -|mpirun .*?tutti mpi |TUTTI_[A-Z_]+=)[^`]*)`")
PLACEHOLDER = re.compile(r"\b(DIR|FILE|PID)\b|=$")
# What holds after the fragment of C that makes this call.
RESULTS = {
    "tutti_allreduce(world, gradients": "gradients[0] == 6",
    "tutti_comm_join(": "tutti_barrier(comm, NULL) == TUTTI_OK",
    "tutti_recv_typed(": "in[0] == left",
    "tutti_request_wait(": "gradient[0] == 6",
    "tutti_comm_agree(": "step == 10 && tutti_size(survivors) == 3",
}
LIBRARY = "-Wall -Werror -Wno-unused-variable -Iinclude -Lbuild/release/lib -ltutti -Wl,-rpath,$BUILD/lib"


def shell(script):
    done = subprocess.run(["bash", "-euo", "pipefail", "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"ended with {done.returncode}:\n{done.stdout[-3000:]}{done.stderr}"
    return done


def run_sh(text):
    """`tutti info` then judges the settings that the commands have left."""
    done = shell(f"set -a\n{text.replace('/usr/local/', '$HOME/.local/')}\ntutti info")
    assert "did you mean" not in done.stderr and "cannot be preloaded" not in done.stderr, done.stderr


def run_console(text):
    command, *lines = text.splitlines()
    printed = shell(command.removeprefix("$ ")).stdout
    assert "\n".join(lines) in printed, f"printed:\n{printed}"


def run_c(text):
    if "main(" not in text:
        result = " && ".join(["1", *(result for call, result in RESULTS.items() if call in text)])
        text = re.sub(r"^ *(tutti_\w+\(.*\));", r"must(\1);", text, flags=re.MULTILINE)
        text = (SOURCE / "tests/docs/sample.c.in").read_text().replace("@RESULT@", result).replace("@SAMPLE@", text)
    Path("sample.c").write_text(text)
    shell(f"cc sample.c {LIBRARY} -o sample; tutti run -n 3 ./sample")


def run_cpp(text):
    use = "int main() { my_bfloat16 x; return tutti_allreduce_typed(0, &x, &x, 1, TUTTI_SUM, 0); }"
    Path("sample.cpp").write_text(f"#include <tutti.h>\nstruct my_bfloat16 {{ short bits; }};\n{text}{use}\n")
    shell(f"c++ -std=c++11 sample.cpp {LIBRARY} -o sample")


def run_cmake(text):
    """A project that holds Tutti's source is only configured, since tests/install builds one."""
    shell("rm -rf project; mkdir project; cp examples/*.[ch] project")
    Path("project/CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.22)\nproject(sample C)\n{text}")
    places = '-DCMAKE_PREFIX_PATH="$HOME/.local" -DTUTTI_URL="$SOURCE" -DFETCHCONTENT_SOURCE_DIR_TUTTI="$SOURCE"'
    shell(f"cmake -S project -B project/build -G Ninja {places}")
    if "FetchContent" not in text:
        shell("cmake --build project/build; tutti run -n 2 project/build/hello")


def check_output(text):
    assert not re.search(r"^(\$ |make |mpirun |tutti [a-z]+ [a-z-])", text, re.MULTILINE), "needs sh or console"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def check_link(text):
    path, _, anchor = text.partition("#")
    assert Path(path).exists(), "no such file"
    assert not anchor or anchor in anchors(Path(path)), "no such heading"


RULES = {"sh": run_sh, "console": run_console, "c": run_c, "cpp": run_cpp, "cmake": run_cmake}
RULES |= {"": check_output, "text": check_output, "link": check_link}


def items(page):
    """Pairs of a kind and a text."""
    prose = BLOCK.sub("", page.read_text())
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        yield "link", f"{page}{target}" if target.startswith("#") else f"{page.parent}/{target}"
    if page in TESTED_ELSEWHERE:
        return
    covered = {
        line.split(" #")[0].strip()
        for other in TESTED_ELSEWHERE
        for _, text in BLOCK.findall(other.read_text())
        for line in text.splitlines()
    }
    for kind, text in BLOCK.findall(page.read_text()):
        own = [line for line in text.splitlines() if line.strip() and line.split(" #")[0].strip() not in covered]
        if own:
            yield kind, "\n".join(own) if kind == "sh" else text
    for command in INLINE_COMMAND.findall(prose):
        if not PLACEHOLDER.search(command):
            yield "sh", " ".join(command.split())


def main():
    found = {item: page for page in PAGES for item in items(page)}
    chosen = {(kind, text): page for (kind, text), page in found.items() if ("mpirun " in text) == (len(sys.argv) > 1)}
    assert chosen
    failures = 0
    for (kind, text), page in chosen.items():
        try:
            assert kind in RULES, f"{__file__} has no rule for {kind}"
            RULES[kind](text)
        except AssertionError as error:
            failures += 1
            print(f"FAILED in {page.relative_to(SOURCE)}:\n{text}\n{error}\n")
    print(f"{len(chosen)} commands, samples and links: {failures} failed")
    sys.exit(failures > 0)


main()
