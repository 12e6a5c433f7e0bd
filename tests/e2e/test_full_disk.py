"""A disk with no room left is named as the cause, and costs no finding and no earlier file."""

import shlex

import pytest
from harness import FAILED, FOUND_ERRORS, clean_environment, run_process
from wire import finding, sender

REPORT_FLAGS = ["--json", "--sarif", "--html", "--generate-suppressions"]
OLD = " \n"  # Any report may replace it.


@pytest.fixture
def on_full_disk(cuwhy, tmp_path):
    """Run cuwhy in a full tmpfs that holds the file `old`. Its stdout ends with what is there."""

    def in_namespace(script, **variables):
        mount = f"mount -t tmpfs -o size=64k small {tmp_path} && cd {tmp_path} && "
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount + script]
        return run_process(command, env=clean_environment(**variables))

    if (refusal := in_namespace("true")).returncode:
        pytest.skip(f"a tmpfs cannot be mounted here: {refusal.stderr.strip()}")

    def run(*arguments, first="true", **variables):
        command = shlex.join(
            map(str, [cuwhy.executable, "run", "--device", cuwhy.device, *arguments])
        )
        fill = f"printf '{OLD}' > old; cat /dev/zero > filler 2> /dev/null; {first}"
        return in_namespace(f"{fill}; {command}; status=$?; ls; cat old; exit $status", **variables)

    return run


@pytest.mark.parametrize("flag", REPORT_FLAGS)
def test_a_report_that_does_not_fit(on_full_disk, flag):
    done = on_full_disk(flag, "old", *sender(finding(severity="warning")))
    assert "cannot write old: No space left on device" in done.stderr
    assert "warning[out-of-bounds]: a title" in done.stderr
    assert (done.returncode, done.stdout) == (FAILED, f"filler\nold\n{OLD}")


def test_the_other_reports_are_still_written(on_full_disk, tmp_path_factory):
    page = tmp_path_factory.mktemp("roomy") / "report.html"
    done = on_full_disk("--json", "new", "--html", page, *sender(finding()))
    assert (done.returncode, "a title" in page.read_text()) == (FOUND_ERRORS, True)


def test_a_full_tmpdir_is_passed_over(on_full_disk, cc, tmp_path):
    done = on_full_disk(cc("command/process.c"), "once", TMPDIR=tmp_path)
    assert (done.returncode, "error[invalid-free]" in done.stderr) == (FOUND_ERRORS, True)
    assert done.stdout.endswith(f"filler\nold\n{OLD}")


def test_a_disk_that_fills_under_the_journal_loses_no_finding(on_full_disk, cc, tmp_path):
    program = ["sh", "-c", 'cat /dev/zero > filler; "$0" two', cc("command/process.c")]
    done = on_full_disk(*program, first="rm filler", TMPDIR=tmp_path)
    assert "No space left" in done.stderr and "cuwhy: 2 errors" in done.stderr


def test_a_full_device_is_said_and_the_findings_still_print(cuwhy):
    done = cuwhy.command("run", "--json", "/dev/full", *sender(finding(severity="warning")))
    assert done.returncode == FAILED
    assert "cannot write /dev/full: No space left" in done.stderr
    assert "a title" in done.stderr


def test_a_listing_that_is_lost_is_a_failure(cuwhy):
    with open("/dev/full", "w") as full:
        done = cuwhy.command("inspect", "--device", "t4", cuwhy.executable, stdout=full)
    assert (done.returncode, "cannot write to stdout" in done.stderr) == (FAILED, True)
