"""A run is clean only if all of it was checked, whatever its processes and ranks do."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import FAILED, FOUND_ERRORS, Cuwhy, clean_environment, run_process
from wire import sender

GIVE_UP = {"type": "give-up", "check": "race", "reason": "a graph was too odd"}
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")


@pytest.fixture(scope="module")
def process(cc):
    return cc("command/process.c")


def reasons(result):
    return [f"{gap['check']}: {gap['reason']}" for gap in result.coverage["gave_up"]]


def test_a_give_up_is_in_every_format_and_fails_strict(cuwhy, process, tmp_path):
    program = ["sh", "-c", '"$0" once fixed; "$@"', process, *sender(GIVE_UP, GIVE_UP)]
    result = cuwhy.run(*program)
    assert result.status == 0
    assert "not checked: race: a graph was too odd (2 times)" in result.stderr
    assert result.stderr.endswith("; gave up on some work (race)\n")
    assert cuwhy.run(*program, options=["--strict"]).status == FOUND_ERRORS

    (tmp_path / "a.json").write_text(json.dumps(result.report))
    options = ["--strict", "--sarif", "sarif", "--html", "html"]
    merged = cuwhy.reporting("report", *options, "a.json", "a.json", cwd=tmp_path)
    assert (merged.status, merged.coverage["gave_up"][0]["count"]) == (FOUND_ERRORS, 4)
    for name in ["sarif", "html"]:
        assert "race: a graph was too odd (4 times)" in (tmp_path / name).read_text()


def in_background(cuwhy, process, way):
    """The program ends as soon as its child has started CUDA."""
    script = f'mkfifo started; "$0" {way} > started 2> /dev/null & read line < started'
    with tempfile.TemporaryDirectory() as folder:
        return cuwhy.run("sh", "-c", script, process, options=["--strict"], cwd=folder)


def test_a_child_that_ends_soon_after_the_program_is_waited_for(cuwhy, process):
    result = in_background(cuwhy, process, "late")
    assert (result.kinds, reasons(result)) == (["invalid-free"], [])


def test_a_cuda_child_that_runs_on_is_not_clean(cuwhy, process):
    result = in_background(cuwhy, process, "lingering fixed")
    assert result.status == FOUND_ERRORS
    assert "not checked: process: process was still running" in result.stderr


def test_children_that_have_yet_to_use_cuda_are_not_clean(cuwhy, process, tmp_path):
    """They start as the program ends; one leaves the session, and one the environment."""
    script = 'exec > /dev/null 2>&1; "$0" once fixed; sleep 8 & setsid sleep 8 & env -i sleep 8 &'
    options = ["--strict", "--sarif", "sarif", "--html", "html"]
    result = cuwhy.run("sh", "-c", script, process, options=options, cwd=tmp_path)
    (gap,) = result.coverage["gave_up"]
    assert (result.status, gap["check"], gap["count"]) == (FOUND_ERRORS, "process", 3)
    for text in [result.stderr, *((tmp_path / name).read_text() for name in ["sarif", "html"])]:
        assert "process: sleep was still running when the program ended" in text


def test_a_childs_first_call_soon_after_the_program_is_checked(cuwhy, process):
    result = cuwhy.run("sh", "-c", '(sleep 0.5; "$0" once) &', process)
    assert (result.kinds, reasons(result)) == (["invalid-free"], [])


def test_a_child_that_computes_for_ever_is_not_waited_for(cuwhy):
    result = cuwhy.run("sh", "-c", "yes > /dev/null 2>&1 & echo $!")
    os.kill(int(result.stdout), signal.SIGKILL)
    assert "process: yes was still running" in result.stderr


def test_a_signal_ends_the_wait_for_children(cuwhy):
    script = "(sleep 0.5; kill $PPID; exec sleep 1.5) > /dev/null 2>&1 &"
    assert "was still running" in cuwhy.run("sh", "-c", script).stderr


def test_a_child_from_before_the_run_is_not_the_programs(cuwhy, process):
    script = 'exec "$0" run --device "$1" --strict "$2" once fixed 2> >(cat | cat)'
    done = run_process(["bash", "-c", script, cuwhy.executable, cuwhy.device, process])
    assert (done.returncode, "cuwhy: no findings" in done.stdout) == (0, True), done.stdout


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessings_helpers_end_in_time(cuwhy, method):
    result = cuwhy.run("command/pool.py", method, options=["--strict"])
    result.assert_silent(prints="[0, 0, 0]")
    assert reasons(result) == []


def test_a_helper_that_is_starved_of_the_cpu_is_waited_for(cuwhy, process):
    """It needs a quarter of a second, and gets a fifteenth of one core."""
    core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    work = "import time\nwhile time.process_time() < 0.25: pass"
    helper = [*core, "nice", "-n", "12", sys.executable, "-S", "-c", work]
    load = [*core, "yes"]
    # The kernel may share a core by session, so the load is in that of the helper.
    with subprocess.Popen(load, stdout=subprocess.DEVNULL) as rival:
        try:
            program = ["sh", "-c", '"$0" once fixed; "$@" &', process, *helper]
            result = cuwhy.run(*program, options=["--strict"], start_new_session=False)
        finally:
            rival.kill()
    result.assert_silent()


@pytest.mark.virtual
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_kernel_that_is_stopped_is_named_and_not_checked(cuwhy, cc, number):
    busy = "[ $(cut -d' ' -f14 /proc/$!/stat) -gt 20 ]"
    script = f'"$0" & until {busy}; do sleep 0.05; done; kill -{int(number)} $!; wait'
    result = cuwhy.run("sh", "-c", script, cc("command/spin.c"), options=["--strict"])
    assert (result.status, result.coverage["checked"]) == (FOUND_ERRORS, 0)
    (kernel,) = result.coverage["unchecked"]
    assert kernel["kernel"] == "spin" and "spin.c:" in kernel["reason"]


@pytest.mark.parametrize(
    ("launcher", "missing"),
    [
        ("OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_RANK=$n", "ranks 1, 3"),
        ("OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_RANK=$((n / 2))", None),
        ("WORLD_SIZE=9 LOCAL_WORLD_SIZE=3 LOCAL_RANK=$n RANK=$((n + 3))", "rank 4"),
        ("WORLD_SIZE=9 RANK=$n", None),
    ],
)
def test_ranks_of_a_launcher_inside_the_run_are_counted(cuwhy, process, launcher, missing):
    result = cuwhy.run("sh", "-c", f'for n in 0 2; do {launcher} "$0" once fixed; done', process)
    expected = [f"rank: {missing} made no CUDA call, or ran on another host"] if missing else []
    assert reasons(result) == expected


def test_merging_names_idle_and_missing_ranks(cuwhy, process, tmp_path):
    for rank, program in enumerate([[process, "once", "fixed"]] * 2 + [["true"]]):
        job = {"PMI_RANK": rank, "PMI_SIZE": 3}
        done = cuwhy.command("run", "--json", "%r.json", *program, env=job, cwd=tmp_path)
        assert "not checked" not in done.stderr

    def merge(*names):
        result = cuwhy.reporting("report", "--strict", *names, cwd=tmp_path)
        (tmp_path / "merged.json").write_text(json.dumps(result.report))
        assert result.status == FOUND_ERRORS
        return reasons(result)

    assert merge("0.json", "2.json") == [
        "job: rank 1 left no report here",
        "rank: rank 2 made no CUDA call",
    ]
    assert merge("merged.json", "1.json") == ["rank: rank 2 made no CUDA call"]


def test_merging_keeps_cuwhys_own_failures(cuwhy, tmp_path):
    failure = {"type": "failure", "text": "cannot write x.npy"}
    cuwhy.command("run", "--json", "0.json", *sender(failure), cwd=tmp_path)
    (tmp_path / "1.json").touch()
    cuwhy.command("report", "--json", "job.json", "0.json", "1.json", cwd=tmp_path)
    again = cuwhy.reporting(
        "report", "--html", "html", "--sarif", "sarif", "job.json", cwd=tmp_path
    )
    assert (again.status, len(again.report["failures"])) == (FAILED, 2)
    assert "cuwhy failed: cannot write x.npy (and 1 more)" in again.stderr
    assert "<li>cannot read 1.json" in (tmp_path / "html").read_text()
    (invocation,) = json.loads((tmp_path / "sarif").read_text())["runs"][0]["invocations"]
    assert not invocation["executionSuccessful"]


@pytest.mark.virtual
@pytest.mark.parametrize(
    "script",
    [
        '"$0" no-descriptors',
        '"$0" no-environment',
        'exec env -i LD_LIBRARY_PATH="$LD_LIBRARY_PATH" "$0" once',
        'exec env -i LD_PRELOAD="$LD_PRELOAD" "$0" once',
        '(env -i LD_LIBRARY_PATH="$LD_LIBRARY_PATH" sh -c \'sleep 0.2; "$0" once\' "$0" &) | cat',
        'rm -r "$CUWHY_COLLECTOR/socket"; "$0" once',
        pytest.param('"$0" other-user', marks=needs_root),
    ],
)
def test_a_child_stays_in_the_run(cuwhy, process, script):
    result = cuwhy.run("sh", "-c", script, process, device="t4")
    result.assert_finding("invalid-free")
    assert result.report["device"]["name"] == "Tesla T4"
    assert result.stderr.count("cuwhy: ") == 1


@needs_root
def test_a_child_that_starts_as_another_user_stays_in_the_run(cuwhy, process):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        prefix = cuwhy.executable.parent.parent
        shutil.copytree(prefix / "lib/cuwhy", f"{folder}/lib/cuwhy", symlinks=True)
        os.mkdir(f"{folder}/bin")
        copy = Cuwhy(Path(shutil.copy(cuwhy.executable, f"{folder}/bin")), "t4")
        nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        result = copy.run(*nobody, shutil.copy(process, folder), "once")
    result.assert_finding("invalid-free", blame="release")
    assert result.stderr.count("cuwhy: ") == 1


def test_a_process_outside_the_run_cannot_join_it(cuwhy):
    with (
        subprocess.Popen(
            [cuwhy.executable, "run", "--device", "t4", "sh", "-c", "echo; cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=clean_environment(),
        ) as run,
        socket.socket(socket.AF_UNIX) as line,
    ):
        run.stdout.readline()
        line.connect(f"\0cuwhy-{run.pid}")
        assert socket.recv_fds(line, 1, 1)[:2] == (b"", [])
