"""A watched page neither kills a program nor fails its I/O, and the early access is reported."""

import re
import signal
import sys

import pytest
from harness import BUILD, PROGRAMS, clean_environment, run_process

SOURCE = (PROGRAMS / "host/watched.c").read_text()
MASKS = re.findall(r'SCENARIO\("(.*)"', SOURCE.partition("---- I/O")[0])
CALLS = re.findall(r'(TO_FILE|TO_SOCKET|INPUT)\("(\w+)"', SOURCE)
FORTIFIED = ("-O1", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64")

pytestmark = pytest.mark.virtual


@pytest.fixture(scope="module")
def program(cc):
    return cc("host/watched.c", "-w", "-Wl,-z,now")


@pytest.mark.parametrize("scenario", MASKS)
def test_with_the_signal_blocked(cuwhy, program, scenario):
    result = cuwhy.run(program, scenario)
    result.assert_finding("stream-race", blame="touch", says="byte 4096 of")
    assert result.stdout == "ok\n"
    cuwhy.run(program, scenario, "fixed").assert_silent(prints="ok")


@pytest.mark.parametrize(("direction", "call"), CALLS)
def test_input_and_output(cuwhy, cc, program, direction, call):
    verb = "writes" if direction == "INPUT" else "reads"
    says = f"host code ({verb}|touches).*byte 0 of"
    for built in program, cc("host/watched.c", "-w", *FORTIFIED):
        result = cuwhy.run(built, call)
        result.assert_finding("stream-race", at=f'"{call}"', says=says)
        assert result.stdout == "ok\n"
    cuwhy.run(program, call, "fixed").assert_silent(prints="ok")


@pytest.mark.parametrize(
    "scenario", ["short-read", "read-outlasts-the-work", "work-begins-during-read", "wild-lists"]
)
def test_a_call_that_shows_no_mistake(cuwhy, program, scenario):
    cuwhy.run(program, scenario).assert_silent(prints="ok")


def test_a_blocked_signal_that_is_sent_stays_pending(cuwhy, program):
    result = cuwhy.run(program, "sent-while-blocked")
    assert (result.status, result.stdout) == (3, "pending\nthe handler ran\n")


def test_a_real_fault_with_the_signal_blocked_still_kills(cuwhy, program):
    result = cuwhy.run(program, "fault-while-blocked")
    assert (result.status, result.stdout) == (128 + signal.SIGSEGV, "")


def test_without_a_preload(cuwhy, tmp_path):
    environment = clean_environment(PYTHONPATH=BUILD / "lib/cuwhy/python")
    environment["PATH"] = f"{cuwhy.executable.parent}:{environment['PATH']}"
    command = [sys.executable, PROGRAMS / "host/watched.py", tmp_path / "saved"]
    done = run_process(command, env=environment)
    assert (done.returncode, done.stdout) == (0, "3 True\n"), done.stderr
    assert (tmp_path / "saved").read_bytes() == b"\1" * 65536 + b"\2" * 65536
    assert done.stderr.count("error[stream-race]") == 3, done.stderr
