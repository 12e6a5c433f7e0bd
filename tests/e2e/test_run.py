"""`cuwhy run` as a parent: statuses, signals, the terminal, and how processes live and die."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pexpect
import pytest
from harness import FAILED, FOUND_ERRORS, PROGRAMS, clean_environment, run_process, toolkit
from wire import finding, sender

# A real driver does not survive the closing of its descriptors.
CLOSED = pytest.param("closed", marks=pytest.mark.virtual)


@pytest.fixture(scope="module")
def process(cc):
    return cc("command/process.c")


def with_default_signals():
    """A suite that runs as a background job starts with these ignored."""
    for number in [signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP]:
        signal.signal(number, signal.SIG_DFL)


def death_signal(session):
    session.read()
    session.wait()
    return session.signalstatus


def on_terminal(cuwhy, *arguments, **variables):
    environment = clean_environment(TERM="xterm", **variables)
    words = ["run", "--device", cuwhy.device, *map(str, arguments)]
    return pexpect.spawn(
        str(cuwhy.executable),
        words,
        env=environment,
        encoding="utf-8",
        timeout=60,
        preexec_fn=with_default_signals,
    )


def test_input_output_and_status_are_the_programs(cuwhy):
    result = cuwhy.run("sh", "-c", "cat; echo oops >&2; exit 3", stdin="typed\n")
    assert (result.status, result.stdout, result.report["program"]["status"]) == (3, "typed\n", 3)
    assert result.stderr.startswith("oops\ncuwhy: no CUDA call was seen, so nothing was checked")


def test_the_program_inherits_nothing_of_ours(cuwhy):
    look = ["sh", "-c", "grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd"]
    assert cuwhy.run(*look).stdout == run_process(look).stdout


def test_the_reported_command_can_be_pasted_into_a_shell(cuwhy):
    words = ["echo", "it's $HOME", "", "a;b"]
    assert shlex.split(cuwhy.run(*words).report["program"]["command"]) == words


@pytest.mark.parametrize(("theirs", "kept"), [("/a:", ["/a", ""]), (":/a", ["", "/a"]), ("", [])])
def test_the_current_folder_stays_on_a_search_path(cuwhy, theirs, kept):
    result = cuwhy.run("printenv", "PYTHONPATH", env={"PYTHONPATH": theirs})
    assert result.stdout.strip().split(":")[1:] == kept


def test_a_report_on_stdout_shares_a_log_with_stderr(cuwhy, tmp_path):
    with open(tmp_path / "log", "w") as log:
        cuwhy.command("run", "--json", "-", *sender(finding()), stdout=log, stderr=log)
    text = (tmp_path / "log").read_text()
    report, end = json.JSONDecoder().raw_decode(text)
    assert report["findings"][0]["title"] == "a title"
    assert "error[out-of-bounds]: a title" in text[end:]


def test_a_signal_gives_128_plus_its_number(cuwhy):
    result = cuwhy.run("sh", "-c", "kill -SEGV $$")
    assert result.status == 128 + signal.SIGSEGV
    assert "ended by signal 11" in result.stderr


def test_a_program_that_cannot_start(cuwhy, tmp_path):
    (tmp_path / "script.py").touch()
    assert cuwhy.run("no-such-program").status == 127
    done = cuwhy.command("run", "./script.py", cwd=tmp_path)
    assert done.returncode == 126
    assert "cuwhy run python ./script.py" in done.stderr
    done = cuwhy.command("run", "HF_TOKEN=FAKE", "true")
    assert "cuwhy run env NAME=VALUE" in done.stderr and "FAKE" not in done.stderr


def test_each_signal_arrives_once(cuwhy):
    command = [cuwhy.executable, "run", sys.executable, "-S", PROGRAMS / "command/signals.py"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as run:
        assert run.stdout.readline() == "ready\n"
        # With the launcher stopped, a second copy could not merge with the first.
        run.send_signal(signal.SIGSTOP)
        os.killpg(run.pid, signal.SIGINT)
        assert run.stdout.readline() == "SIGINT\n"
        run.send_signal(signal.SIGCONT)
        run.send_signal(signal.SIGUSR1)
        assert run.stdout.readline() == "SIGUSR1\n"
        run.terminate()
        assert run.stdout.read() == ""
    assert run.returncode == 0


def test_the_program_keeps_the_terminal(cuwhy):
    session = on_terminal(cuwhy, "sh", "-c", "test -t 0 && read line && echo got $line; exec cat")
    session.sendline("hello")
    session.expect("got hello")
    session.sendintr()
    session.expect("ended by signal 2")
    assert death_signal(session) == signal.SIGINT


def test_an_exit_with_130_is_not_taken_for_an_interrupt(cuwhy):
    assert cuwhy.run("sh", "-c", "exit 130").status == 130


def test_ignored_and_blocked_signals_stay_so(cuwhy):
    def change_signals():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGTERM])

    look = ["grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"]
    plain = run_process(look, preexec_fn=change_signals).stdout
    assert cuwhy.run(*look, preexec_fn=change_signals).stdout == plain != run_process(look).stdout


def test_the_run_stops_and_goes_on_with_its_program(cuwhy):
    def become_a_job():
        with_default_signals()
        os.setpgid(0, 0)

    def state(process):
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0]

    script = "trap 'echo limit' XCPU; echo $$; read line; read line; echo went on"
    command = [cuwhy.executable, "run", "--device", cuwhy.device, "sh", "-c", script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, preexec_fn=become_a_job, **pipes) as run:
        program = int(run.stdout.readline())
        run.send_signal(signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(run.pid, os.WUNTRACED)[1])
        assert state(program) == "T"
        run.send_signal(signal.SIGCONT)
        run.send_signal(signal.SIGXCPU)
        assert run.stdout.readline() == "limit\n"
        assert run.communicate()[0] == "went on\n"


def test_colour_is_for_terminals_that_want_it(cuwhy):
    assert "\x1b[1;31merror" in on_terminal(cuwhy, *sender(finding())).read()
    assert "\x1b" not in on_terminal(cuwhy, *sender(finding()), NO_COLOR="1").read()
    assert "\x1b" not in cuwhy.run(*sender(finding())).stderr


def test_progress_shows_on_a_terminal_only_and_is_cleared(cuwhy):
    progress = {"type": "progress", "kernel": "slow", "blocks_done": 5, "block_count": 9}
    shown = on_terminal(cuwhy, *sender(progress | {"seconds": 3})).read()
    assert re.search(r"slow has run for 3 s, and is at block 5 of 9\S*\r\x1b\[K", shown)
    assert "slow" not in cuwhy.run(*sender(progress)).stderr


@pytest.mark.virtual
def test_a_slow_virtual_kernel_shows_progress(cuwhy, cc):
    session = on_terminal(cuwhy, "--kernel-timeout", 60, cc("command/spin.c"))
    session.expect(r"spin has run for \d+ s, and is at block 1 of 1")
    session.sendintr()
    assert "cuwhy:" in session.read()


def test_a_program_that_runs_on_is_reported_meanwhile(cuwhy):
    session = on_terminal(cuwhy, *sender(finding(), ["sleep", 300]))
    session.expect("a title")
    session.sendintr()
    assert "a title" not in session.read()
    assert death_signal(session) == signal.SIGINT


@pytest.mark.parametrize("way", ["once", CLOSED, "crash", "exec", "children", "cancelled"])
def test_a_finding_survives_however_the_process_lives(cuwhy, process, way):
    result = cuwhy.run(process, way)
    found = result.assert_finding("invalid-free", blame="release")
    assert found["count"] == {"exec": 2, "children": 3, "cancelled": 2}.get(way, 1)
    assert result.coverage["calls"] >= 6


@pytest.mark.parametrize("way", ["once", CLOSED, "children"])
def test_the_corrected_process_is_silent(cuwhy, process, way):
    cuwhy.run(process, way, "fixed").assert_silent()


def test_threads_share_one_finding(cuwhy, process):
    result = cuwhy.run(process, "threads")
    assert result.assert_finding("invalid-free", blame="inside")["count"] == 200
    assert "this happened 200 times" in result.stderr


def wait_until_empty(folder):
    deadline = time.monotonic() + 30
    while any(folder.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return list(folder.iterdir())


@pytest.mark.parametrize(("way", "found"), [("orphan", "2 errors"), ("quiet-orphan", "1 error")])
def test_a_killed_launcher_loses_nothing_and_leaves_nothing(cuwhy, process, tmp_path, way, found):
    done = cuwhy.command("run", process, way, env={"TMPDIR": tmp_path})
    assert done.stdout.endswith("after\n")
    assert f"cuwhy: {found}" in done.stderr
    assert wait_until_empty(tmp_path) == []


def test_a_killed_launchers_successor_keeps_its_options(cuwhy, process, tmp_path):
    (tmp_path / "rules").write_text("out-of-bounds\n")
    hide_and_write = ["--suppress", "rules", "--json", "report.json", "--strict"]
    send = shlex.join(map(str, sender(finding())))
    script = f"{send}; cd /; exec {shlex.quote(str(process))} orphan"
    done = cuwhy.command("run", *hide_and_write, "sh", "-c", script, cwd=tmp_path)
    assert "1 suppressed" in done.stderr
    assert cuwhy.reporting("report", tmp_path / "report.json").kinds == ["invalid-free"] * 2


def test_the_journal_outlives_a_run_that_is_killed_outright(cuwhy, process, tmp_path):
    cuwhy.command("run", process, "all-killed", env={"TMPDIR": tmp_path})
    (journal,) = tmp_path.glob("cuwhy-*/journal")
    cuwhy.reporting("report", journal).assert_finding("invalid-free", blame="release")


def test_a_process_with_no_collector_starts_its_own(cuwhy, process):
    libraries = cuwhy.executable.parent.parent / "lib/cuwhy"
    done = run_process([process, "once"], env=clean_environment(LD_LIBRARY_PATH=libraries))
    assert "error[invalid-free]" in done.stderr
    assert "cuwhy: 1 error" in done.stderr


def test_the_folder_is_private_and_removed(cuwhy, tmp_path):
    result = cuwhy.run("sh", "-c", 'stat -c %a "$CUWHY_COLLECTOR"', env={"TMPDIR": tmp_path})
    assert result.stdout == "700\n"
    assert list(tmp_path.iterdir()) == []


def test_an_unusable_tmpdir_is_passed_over(cuwhy, process, tmp_path):
    too_long_for_a_socket = tmp_path / ("x" * 120)
    too_long_for_a_socket.mkdir()
    for folder in [too_long_for_a_socket, tmp_path / "missing"]:
        cuwhy.run(process, "once", env={"TMPDIR": folder}).assert_finding("invalid-free")


def test_halt_ends_the_run_at_the_first_error(cuwhy, process):
    result = cuwhy.run(process, "two", options=["--halt"])
    result.assert_finding("invalid-free", blame="release")
    assert result.stdout == "before\n"
    assert "--halt ended the program" in result.stderr
    cuwhy.run(process, "once", "fixed", options=["--halt"]).assert_silent(prints="after")


def test_halt_lets_a_launcher_clean_up_after_a_worker_that_ran_out_of_memory(cuwhy):
    worker = sender(finding("out-of-memory"), ["sleep", 300])
    launcher = ["sh", "-c", 'trap "kill \\$!; echo cleaned; exit" TERM; "$@" & wait', "-"]
    result = cuwhy.run(*launcher, *worker, options=["--halt"], timeout=30)
    assert (result.status, result.stdout) == (FOUND_ERRORS, "cleaned\n")


@pytest.mark.desktop
def test_break_puts_gdb_at_the_users_line(cuwhy, process):
    session = on_terminal(cuwhy, "--break", process, "once", NO_COLOR="1", DEBUGINFOD_URLS="")
    session.setwinsize(1000, 200)
    session.expect(r"error\[invalid-free\]")
    session.expect("SIGTRAP")
    session.expect(r"BLAME release")
    session.sendline('printf "fixed is %d\\n", fixed')
    session.expect("fixed is 0")
    session.sendline("continue")
    session.expect("exited normally")
    session.sendline("quit")
    session.expect("cuwhy: 1 error")
    assert session.wait() == FOUND_ERRORS


def test_inlined_frames_have_their_own_lines(cuwhy, cc):
    found = cuwhy.run(cc("command/process.c", "-O2"), "once").assert_finding(
        "invalid-free", blame="release"
    )
    functions = [frame.get("function") for frame in found["stacks"][0]["frames"]]
    assert functions[functions.index("release") :][:2] == ["release", "free_twice"]


def test_without_debug_info_the_function_and_the_flag_are_named(cuwhy, cc):
    result = cuwhy.run(cc("command/process.c", debug=False), "once")
    found = result.assert_finding("invalid-free", says=r"free_twice\(\) in process .* -g")
    assert "line" not in found["locations"][0]
    stripped = cuwhy.run(cc("command/process.c", "-s", debug=False), "two")
    assert stripped.kinds == ["invalid-free"] * 2
    assert "do not strip it" in stripped.stderr


def test_a_program_built_with_address_sanitizer_starts(cuwhy, cc):
    program = cc("command/process.c", "-fsanitize=address")
    options = {"ASAN_OPTIONS": "detect_leaks=0:protect_shadow_gap=0"}
    cuwhy.run(program, "once", env=options).assert_finding("invalid-free", blame="release")


@pytest.mark.parametrize(
    ("behaviour", "reason"),
    [("100", r"cuInit gave .*\(100\)"), ("hang", "did not answer"), ("crash", "crashed")],
)
def test_auto_falls_back_from_a_broken_driver(cuwhy, cc, behaviour, reason):
    driver = cc("command/fake_driver.c", "-shared", "-fPIC", suffix=".so")
    patience = 0.2 if behaviour == "hang" else 60
    variables = {"CUWHY_DRIVER": driver, "FAKE_DRIVER": behaviour, "CUWHY_PROBE_TIMEOUT": patience}
    result = cuwhy.run("true", device="auto", env=variables)
    assert result.report["device"] == {"name": "NVIDIA H200", "virtual": True}
    assert re.search(f"using the virtual GPU, because .*{reason}", result.stderr)


def test_auto_takes_a_driver_that_works(cuwhy, cc):
    driver = cc("command/fake_driver.c", "-shared", "-fPIC", suffix=".so")
    result = cuwhy.run("true", device="auto", env={"CUWHY_DRIVER": driver, "FAKE_DRIVER": "0"})
    assert result.report["device"] == {"name": "Pretend GPU", "virtual": False}
    assert result.coverage["checks"] == "api,bounds"


def test_auto_knows_the_toolkits_stub(cuwhy, tmp_path):
    shutil.copy(toolkit() / "lib64/stubs/libcuda.so", tmp_path / "libcuda.so.1")
    result = cuwhy.run("true", device="auto", env={"LD_LIBRARY_PATH": tmp_path})
    assert f"{tmp_path}/libcuda.so.1" in result.stderr
    assert "stub" in result.stderr
    assert result.stdout == ""


def test_a_real_gpu_is_never_swapped_for_a_virtual_one(cuwhy):
    done = cuwhy.command("run", "--device", "gpu", "echo", env={"CUWHY_DRIVER": "/missing.so"})
    assert (done.returncode, done.stdout) == (FAILED, "")
    assert "--device virtual" in done.stderr


@pytest.mark.gpu
def test_auto_finds_the_card(cuwhy, process):
    result = cuwhy.run(process, "once", device="auto")
    result.assert_finding("invalid-free", blame="release")
    assert not result.report["device"]["virtual"]
