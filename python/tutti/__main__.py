"""The `tutti` command: becomes the program that the package carries."""

import os
import signal
import sys

from ._files import PREFIX


def main() -> None:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, which a program would inherit
        signal.signal(number, signal.SIG_DFL)
    program = str(PREFIX / "bin" / "tutti")
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
