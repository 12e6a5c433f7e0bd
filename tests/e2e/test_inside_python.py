"""cuwhy without its launcher: pytest and enable(); and --break in pdb."""

import json
import re
import shutil
import sys
import xml.etree.ElementTree as ElementTree

import pytest
from harness import FOUND_ERRORS, PROGRAMS, clean_environment, run_process

KERNEL = '''import numpy as np, pycuda.autoinit
from pycuda import compiler, driver
fill = compiler.SourceModule("""__global__ void fill(float *cells) {
    cells[threadIdx.x] = 1;
}""").get_function("fill")
'''
LAUNCH = "fill(driver.Out(np.empty(4, np.float32)), block=({}, 1, 1))\n"


@pytest.fixture
def environment(cuwhy):
    return clean_environment(PYTHONPATH=cuwhy.executable.parent.parent / "lib/cuwhy/python")


def run_pytest(folder, environment, *options, under=(), suite="sample_suite.py"):
    """The finished process, and the text of each test's failure by the test's name."""
    shutil.copy(PROGRAMS / "adapters" / suite, folder / "test_sample.py")
    plugins = ["-p", "cuwhy.pytest_plugin", "-p", "xdist.plugin"]
    done = run_process(
        [*under, sys.executable, "-m", "pytest", *plugins, "--junitxml=results.xml", *options],
        cwd=folder,
        env=environment | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
    )
    assert (folder / "results.xml").exists(), done.stdout + done.stderr
    cases = ElementTree.parse(folder / "results.xml").iter("testcase")
    return done, {case.get("name"): case.findtext("failure") for case in cases}


def test_a_later_test_does_not_undo_a_failed_allocation(cuwhy, environment, tmp_path):
    options = ["--cuwhy", f"--cuwhy-options=--device {cuwhy.device} --json report.json"]
    run_pytest(tmp_path, environment, *options, suite="memory_suite.py")
    report = json.loads((tmp_path / "report.json").read_text())
    assert [found["kind"] for found in report["findings"]] == ["out-of-memory"]


def test_one_race_fails_every_test_that_has_it(cuwhy, environment, tmp_path):
    options = ["--cuwhy", f"--cuwhy-options=--device {cuwhy.device} --check all"]
    done, failures = run_pytest(tmp_path, environment, *options, suite="race_suite.py")
    assert failures.pop("test_fills[0]") is None
    assert ["error[stream-race]" in failure for failure in failures.values()] == [True] * 3
    assert set(re.findall(r"bytes 0 to (\d+) ", done.stdout)) == {"7", "15", "23"}


@pytest.mark.parametrize(("workers", "under_run"), [("0", False), ("2", False), ("2", True)])
def test_a_finding_fails_the_test_that_caused_it(cuwhy, environment, tmp_path, workers, under_run):
    ours = ["--device", cuwhy.device, "--json", "report.json"]
    under = [cuwhy.executable, "run", *ours] if under_run else []
    options = ["--cuwhy", f"--cuwhy-options={'' if under_run else ' '.join(ours)}", "-n", workers]
    done, failures = run_pytest(tmp_path, environment, *options, "-k", "not lack", under=under)
    assert failures["test_corrected"] is failures["test_expected"] is None, done.stdout
    assert failures["test_expected_but_skipped"] is None
    assert "error[invalid-free]" in failures["test_faulty"]
    assert "error[invalid-free]" in failures["test_same_fault_again"]
    assert "no finding of kind 'invalid-free'" in failures["test_expected_in_vain"]
    assert "cuda.cuMemFree_v2(address)" in done.stdout and "::error" not in done.stdout
    assert done.returncode == (FOUND_ERRORS if under_run else 1)
    assert "100" in failures["test_own_numbers[100]"] and "200" in failures["test_own_numbers[200]"]
    report = json.loads((tmp_path / "report.json").read_text())
    counts = {found["kind"]: found["count"] for found in report["findings"]}
    assert (counts, report["coverage"]["gave_up"]) == ({"invalid-free": 3, "invalid-copy": 2}, [])


@pytest.fixture
def run_excused(cuwhy, environment, tmp_path):
    shutil.copy(PROGRAMS / "adapters/rerun.py", tmp_path)

    def run(tests, workers, **variables):
        ours = ["--cuwhy", f"--cuwhy-options=--device {cuwhy.device} --json report.json"]
        options = [*ours, "-p", "rerun", "-n", workers, "-k", tests]
        return run_pytest(tmp_path, environment | variables, *options, suite="excused_suite.py")[0]

    return run


@pytest.mark.parametrize("workers", ["0", "1"])
@pytest.mark.parametrize(
    ("tests", "times"),
    [
        ("test_xfail", 4),
        ("skipped", 1),
        ("rerun", 1),
        ("late_cleanup", 1),
        ("late_handler", 1),
        ("late_child", 1),
        ("late_destructor", 1),
    ],
)
def test_an_error_fails_the_run_though_no_test_fails(run_excused, tmp_path, workers, tests, times):
    done = run_excused(tests, workers)
    output = done.stdout + done.stderr
    assert (done.returncode, "error[invalid-free]" in output) == (1, True), output
    assert tests != "test_xfail" or output.count("this fails the run") == times, output
    (found,) = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert (found["kind"], found["count"]) == ("invalid-free", times)
    assert tests != "late_destructor" or (tmp_path / "unclosed").read_text() == "flushed"


@pytest.mark.parametrize(
    ("tests", "workers", "variables"),
    [
        ("cut_short", "0", {}),
        ("crash", "1", {}),
        ("harmless", "0", {"IN_COLLECTION": "1"}),
        ("harmless", "1", {"IN_COLLECTION": "1"}),
    ],
)
def test_an_error_fails_a_run_that_goes_off_course(run_excused, tests, workers, variables):
    done = run_excused(tests, workers, **variables)
    assert (done.returncode, "error[invalid-free]" in done.stdout) == (1, True), done.stdout


@pytest.mark.parametrize("workers", ["0", "1"])
def test_xfail_still_excuses_what_is_no_proven_error(run_excused, workers):
    done = run_excused("harmless", workers)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert "2 xfailed" in done.stdout


@pytest.mark.virtual
@pytest.mark.parametrize(
    ("strict", "outcome"), [("", "1 failed, 5 skipped"), ("--strict", "4 failed, .*2 errors")]
)
def test_what_is_unsupported_skips_a_test(environment, tmp_path, strict, outcome):
    options = ["--cuwhy", f"--cuwhy-options=--device t4 {strict}", "-k", "lack", "-rs"]
    done, failures = run_pytest(tmp_path, environment, *options)
    assert re.search(outcome, done.stdout), done.stdout
    assert failures["test_lack_beside_an_error"]
    assert strict or re.search(r"SKIPPED.* test_sample.py:\d+: cuwhy: .*cuGraphics", done.stdout)


def test_a_plugins_output_replaces_no_other_file(environment, tmp_path):
    (tmp_path / "test_a.py").write_text("def test_a(): pass\n")
    options = ["-p", "cuwhy.pytest_plugin", "--cuwhy", "--cuwhy-options=--json test_a.py"]
    done = run_process(
        [sys.executable, "-m", "pytest", *options],
        cwd=tmp_path,
        env=environment | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
    )
    assert (
        done.returncode == pytest.ExitCode.USAGE_ERROR and "cannot write test_a.py" in done.stderr
    )


@pytest.mark.parametrize("workers", ["0", "2"])
@pytest.mark.parametrize(("test", "status"), [("corrected", 0), ("skipped", 1)])
def test_strict_fails_a_run_that_made_no_call(cuwhy, environment, tmp_path, workers, test, status):
    options = ["--cuwhy", f"--cuwhy-options=--device {cuwhy.device} --strict", "-n", workers]
    done, _ = run_pytest(tmp_path, environment, *options, "-k", test)
    assert done.returncode == status, done.stdout


def test_a_report_that_cannot_be_written_fails_the_run(environment, tmp_path):
    options = ["--cuwhy", "--cuwhy-options=--json /dev/full", "-k", "corrected"]
    done, failures = run_pytest(tmp_path, environment, *options)
    assert (done.returncode, failures) == (1, {"test_corrected": None})
    assert "cannot write /dev/full: No space left" in done.stdout


def test_the_plugin_is_inert_without_its_flag(environment, tmp_path):
    (tmp_path / "test_inert.py").write_text(
        "import os, sys, pytest\n"
        "@pytest.mark.cuwhy_expect('leak')\n"
        "def test_inert():\n"
        "    assert 'CUWHY_COLLECTOR' not in os.environ and 'cuwhy.core' not in sys.modules\n"
    )
    done, failures = run_pytest(tmp_path, environment, "--strict-markers", "test_inert.py")
    assert failures == {"test_inert": None} and done.returncode == 0


@pytest.mark.parametrize("workers", ["0", "1"])
def test_subtests_annotations_and_a_sticky_error(cuwhy, environment, tmp_path, workers):
    options = ["--cuwhy", f"--cuwhy-options=--device {cuwhy.device}", "-n", workers]
    in_actions = environment | {"GITHUB_ACTIONS": "true"}
    done, failures = run_pytest(tmp_path, in_actions, *options, suite="parts_suite.py")
    failed = re.findall(r"^SUBFAILED\(times='?(\d)'?\) \S*?::(\S+)", done.stdout, re.M)
    assert failed == [("2", "test_subtests"), ("3", "TestUnittest::test_subtests")], done.stdout
    assert failures["test_subtests_expected"] is None
    assert "test_sample.py::test_sticky_cause had left CUDA" in failures["test_sticky_victim"]
    assert done.stdout.count("had left CUDA") == 1
    annotations = re.findall(r"^::error (.*?)::", done.stdout, re.M)
    assert "file=test_sample.py,line=22,title=cuwhy invalid-free" in annotations


def run_script(folder, environment, text):
    (folder / "script.py").write_text(text)
    return run_process([sys.executable, "script.py"], cwd=folder, env=environment)


def test_enable_in_a_script(cuwhy, environment, tmp_path):
    start = f"import cuwhy; cuwhy.enable('--device', '{cuwhy.device}', '--json', 'report.json')\n"
    done = run_script(tmp_path, environment, start + KERNEL + LAUNCH.format(5))
    assert re.search(r"error\[out-of-bounds\].*script.py:5.*cuwhy: 1 error", done.stderr, re.S)
    assert "out-of-bounds" in (tmp_path / "report.json").read_text()


def test_enable_reports_a_child_that_runs_on(cuwhy, environment, tmp_path):
    start = f"import cuwhy, os, time; cuwhy.enable('--device', '{cuwhy.device}')\n"
    child = "if not os.fork(): os.closerange(0, 3); time.sleep(8); os._exit(0)"
    done = run_script(tmp_path, environment, start + child)
    assert re.search("not checked: process: .* was still running", done.stderr), done.stderr


def test_enable_after_cuda_asks_for_a_restart(environment, tmp_path):
    run_process(["cc", "-shared", "-xc", "/dev/null", "-o", tmp_path / "libcuda.so.1"])
    text = "import ctypes, cuwhy; ctypes.CDLL('./libcuda.so.1'); cuwhy.enable()"
    assert re.search("CuwhyError: .*restart", run_script(tmp_path, environment, text).stderr)


def test_enable_with_a_wrong_option_raises(environment, tmp_path):
    done = run_script(tmp_path, environment, "import cuwhy; cuwhy.enable('--device', 'abacus')")
    assert "abacus" in done.stderr and "CuwhyError" in done.stderr


@pytest.mark.virtual
def test_break_stops_pdb_on_the_users_line(cuwhy, tmp_path):
    program = tmp_path / "script.py"
    program.write_text(f"{KERNEL}threads = 5\n{LAUNCH.format('threads')}print('went on')\n")
    result = cuwhy.run(program, options=["--break"], stdin="p threads * 11\ncontinue\n")
    assert re.search(r"script.py\(7\).*\(Pdb\) 55\n.*went on", result.stdout, re.S), str(result)
