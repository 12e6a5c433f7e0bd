"""For programs whose time is spent on the host, where speed drifts from one second to the next.

They stay alive side by side, and take turns: each line on standard input asks for one round.
"""

import statistics
import sys
import time


def serve(jobs):
    """`jobs` has for each row's name a function, and how many times a round calls it."""
    for _ in sys.stdin:
        for name, (timed, count) in jobs.items():
            print(f"{name}\t{statistics.median(timed() for _ in range(count)) * 1e6:.3f}\t-")
        print(flush=True)


def seconds(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start
