"""The `hoist` command, which the package holds as a native program."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    program = Path(__file__).with_name("bin") / "hoist"
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(program, ["hoist", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"hoist: error: cannot run {program}: {error.strerror}")


if __name__ == "__main__":
    main()
