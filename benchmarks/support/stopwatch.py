"""Runs a command, and writes its seconds and peak memory in kilobytes to a file.

Linux starts a child's peak at the size of its parent. So the parent is this small process, and not the benchmark's own.
"""

import os
import sys
import time

report, *command = sys.argv[1:]
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
seconds = time.perf_counter() - start
with open(report, "w") as file:  # noqa: PTH123
    file.write(f"{seconds} {usage.ru_maxrss}")
sys.exit(bool(status))
