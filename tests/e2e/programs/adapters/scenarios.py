"""Runs a program's scenarios in one process, since importing a framework takes seconds.

    python PROGRAM faulty|corrected [SCENARIO...]

A scenario is a function of `faulty`. The line to blame has the comment BLAME and its name.
"""

import contextlib
import multiprocessing
import sys

SCENARIOS = {}


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def adapter_calls(launch):
    """The adapters' Python functions that a second launch calls."""
    called = []

    def note(frame, event, _):
        if event == "call" and "/cuwhy/adapters/" in frame.f_code.co_filename:
            called.append(frame.f_code.co_name)

    launch()
    sys.setprofile(note)
    try:
        launch()
    finally:
        sys.setprofile(None)
    return called


def run(name, faulty):
    # A faulty scenario may well give a wrong result, or be refused.
    with contextlib.suppress(*([Exception] if faulty else [])):
        SCENARIOS[name](faulty)


def main(faults_end_context=False):
    """With `faults_end_context`, each faulty scenario has a process of its own."""
    faulty = sys.argv[1] == "faulty"
    for name in sys.argv[2:] or SCENARIOS:
        if faulty and faults_end_context:
            child = multiprocessing.get_context("fork").Process(target=run, args=(name, faulty))
            child.start()
            child.join()
        else:
            run(name, faulty)
    print("ok")
