"""Runs a program and writes its CPU seconds and peak memory to a file: `meter.py OUT PROGRAM...`.

A script of its own, because Linux counts the memory of whoever starts a program into that program's peak.
"""

import os
import sys

if __name__ == "__main__":
    out, *program = sys.argv[1:]
    _, status, usage = os.wait4(os.posix_spawn(program[0], program, os.environ), 0)
    with open(out, "w") as file:  # noqa: PTH123
        print(usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss, file=file)
    sys.exit(os.waitstatus_to_exitcode(status))
