"""Types into an interactive bash or zsh, presses Tab, and reads what the line has become."""

import os
import pty
import re
import select
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[2] / "cli/shell"
SHELLS = {
    "bash": (
        ["bash", "--norc", "-i"],
        "/usr/share/bash-completion/bash_completion",
        f". /usr/share/bash-completion/bash_completion; . {shlex.quote(str(SCRIPTS))}/tutti.bash",
    ),
    "zsh": (
        ["zsh", "-f", "-i"],
        "/bin/zsh",
        f"bindkey -e; fpath=({shlex.quote(str(SCRIPTS))} $fpath); autoload -U compinit; compinit -uD",
    ),
}
CASES = {
    "tutti be": "tutti bench",
    "tutti --vers": "tutti --version",
    "tutti bench broa": "tutti bench broadcast",
    "tutti bench --threads -n 2 barr": "tutti bench --threads -n 2 barrier",
    "tutti bench -d bf": "tutti bench -d bf16",
    "tutti bench --datatype=bf": "tutti bench --datatype=bf16",
    "tutti bench --mode blocking,pers": "tutti bench --mode blocking,persistent",
    "tutti bench -n barr": "tutti bench -n barr",
    "tutti plan exs": "tutti plan exscan",
    "tutti plan -p ro": "tutti plan -p round-robin",
    "tutti mpi --abi op": "tutti mpi --abi openmpi",
    "tutti mpi tutt": "tutti mpi tutti",
    "tutti run -n 2 --grace=1s --tag ./sol": "tutti run -n 2 --grace=1s --tag ./solver",
    "tutti run -n 2 ./solver inp": "tutti run -n 2 ./solver input.txt",
    "tutti run -n 2 ./solver --ta": "tutti run -n 2 ./solver --ta",
    "tutti run -n 2 tutti bench --js": "tutti run -n 2 tutti bench --json",
    "tutti nonsense --he": "tutti nonsense --he",
}


def offered(pattern, *command):
    return re.findall(pattern, subprocess.check_output(["tutti", *command, "--help"], text=True), re.MULTILINE)


def every_flag():
    for command in offered(r"^  ([a-z]+)  "):
        for flag in offered(r"^  (?:-.,|   ) (--[\w-]+)", command):
            yield f"tutti {command} {flag[:-1]}", f"tutti {command} {flag}"


def type_line(terminal, keys):
    """The keys run a command that prints between two bars."""
    os.write(terminal, keys.encode())
    shown = ""
    while not (found := re.search(r"\|\|(.*)\|\|", shown)):
        assert select.select([terminal], [], [], 120)[0], f"no answer to {keys!r}: {shown!r}"
        shown += os.read(terminal, 4096).decode()
    assert not re.search("not found|error|invalid|bad ", shown), shown
    return found[1]


def main(shell, folder):
    command, needed, setup = SHELLS[shell]
    if not Path(needed).exists():
        print(f"skipped: there is no {needed}")
        sys.exit(1 if os.environ.get("CI") == "true" else 77)
    (folder / "bin").mkdir()
    (folder / "bin/tutti").symlink_to(sys.argv[2])
    (folder / "solver").touch(0o755)
    (folder / "input.txt").touch()
    os.chdir(folder)
    os.environ.update(PATH=f"{folder}/bin:/usr/bin:/bin", HOME=str(folder), TERM="dumb", LC_ALL="C")
    child, terminal = pty.fork()
    if child == 0:
        os.execvp(command[0], command)
    type_line(terminal, f"""{setup}; bar='|'; show() {{ echo "$bar$bar$*$bar$bar"; }}; show\n""")
    cases = CASES | dict(every_flag())
    assert "tutti run --keep-goin" in cases
    for typed, expected in cases.items():
        line = type_line(terminal, f"{typed}\t\x01show \n").removesuffix("=")
        assert line == expected, f"{typed!r} became {line!r}"
    os.write(terminal, b"exit\n")
    os.waitpid(child, 0)


with tempfile.TemporaryDirectory() as scratch:
    main(sys.argv[1], Path(scratch))
