"""For each line "run_cell N" or "ipykernel N" on stdin, runs 1+1 that often, and prints the median in milliseconds."""

import contextlib
import os
import statistics
import sys
import time
import warnings

from IPython.terminal.interactiveshell import TerminalInteractiveShell
from jupyter_client.manager import start_new_kernel


def main() -> None:
    warnings.filterwarnings("ignore", "Output cache limit")
    shell = TerminalInteractiveShell.instance(simple_prompt=True, term_title=False)
    kernel, client = start_new_kernel(stderr=open(os.devnull, "w"))  # noqa: SIM115
    ways = {
        "run_cell": lambda: shell.run_cell("1+1", store_history=True),
        "ipykernel": lambda: client.execute_interactive("1+1", output_hook=lambda _: None),
    }
    for line in sys.stdin:
        way, count = line.split()
        times = []
        with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
            for _ in range(int(count)):
                began = time.perf_counter()
                ways[way]()
                times.append(time.perf_counter() - began)
        print(statistics.median(times) * 1000, flush=True)
    kernel.shutdown_kernel(now=True)


main()
