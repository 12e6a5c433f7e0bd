"""An output replaces nothing of the user's, loses no other run's report, and keeps no secret."""

import json
import os
import shlex
import subprocess

import pytest
from harness import FAILED, FOUND_ERRORS, clean_environment
from wire import finding, place, sender

REPORTS = ["--json", "--sarif", "--html"]
FLAGS = [*REPORTS, "--generate-suppressions"]
ALL_OUTPUTS = [word for flag in FLAGS for word in (flag, f"out{flag}")]


@pytest.fixture
def command(cuwhy, tmp_path):
    return lambda *words, **options: cuwhy.command(*words, cwd=tmp_path, **options)


@pytest.mark.parametrize("flag", FLAGS)
@pytest.mark.parametrize(
    "content",
    [
        b"import numba\n",
        b"#pragma once\n#define SIZE 4\n",
        b"\0\1binary",
        b'{"schema": 1, "findings": []}',
        b'{"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "other"}}}]}',
        b"<!DOCTYPE html>\n<title>cuwhy is a tool</title>",
    ],
)
def test_a_file_that_holds_something_else_is_refused(command, tmp_path, flag, content):
    (tmp_path / "mine0").write_bytes(content)
    (tmp_path / "link0").symlink_to("mine0")
    done = command("run", flag, "link%r", "echo", "started")
    assert (done.returncode, done.stdout) == (FAILED, "")
    assert f"{flag}: cannot write link0: it is not" in done.stderr
    assert (tmp_path / "mine0").read_bytes() == content


@pytest.mark.parametrize(
    "words", [["doctor"], ["inspect", "/bin/sh"], ["collect"], ["report", "-"]]
)
def test_every_subcommand_refuses(command, tmp_path, words):
    (tmp_path / "data.csv").write_text("1,2\n")
    done = command(words[0], "--json", "data.csv", *words[1:])
    assert (done.returncode, (tmp_path / "data.csv").read_text()) == (FAILED, "1,2\n")


def test_a_report_replaces_only_its_own_format(command, tmp_path):
    for title in ["first", "second"]:
        assert (
            command("run", *ALL_OUTPUTS, *sender(finding(title=title))).returncode == FOUND_ERRORS
        )
    for flag in REPORTS:
        text = (tmp_path / f"out{flag}").read_text()
        assert "second" in text and "first" not in text
        for other in set(FLAGS) - {flag}:
            assert command("run", other, f"out{flag}", "true").returncode == FAILED
    assert sorted(os.listdir(tmp_path)) == sorted(ALL_OUTPUTS[1::2])


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["report", "--json", "same.json", "saved.json"], "it is an input"),
        (["run", "--json", "same.json", "cat", "saved.json"], "an argument of the program"),
        (["run", "--json", "same.json", "echo", "--in=saved.json"], "an argument of the program"),
        (["run", "--json", "empty", "./empty"], "it is the program"),
        (["run", "--json", "empty", "--suppress", "empty", "true"], "given to --suppress"),
        (["run", "--json", "new", "--html", "./new", "true"], "another report has the same name"),
    ],
)
def test_an_input_is_refused_whatever_it_holds(command, tmp_path, words, reason):
    command("run", "--json", "saved.json", *sender(finding()))
    os.link(tmp_path / "saved.json", tmp_path / "same.json")
    (tmp_path / "empty").touch(mode=0o755)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = command(*words)
    assert (done.returncode, done.stdout) == (FAILED, "")
    assert reason in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("flag", FLAGS)
def test_a_file_that_the_program_makes_is_kept(command, tmp_path, flag):
    done = command("run", flag, "result", "sh", "-c", "echo 42 > result")
    assert (done.returncode, (tmp_path / "result").read_text()) == (FAILED, "42\n")
    assert "cuwhy failed: cannot write result: it is not" in done.stderr


def test_links_and_permissions_are_kept(command, tmp_path):
    (tmp_path / "private.json").touch(mode=0o600)
    (tmp_path / "link.html").symlink_to("later.html")
    assert command("run", "--json", "private.json", "--html", "link.html", "true").returncode == 0
    status = (tmp_path / "private.json").stat()
    assert (status.st_mode & 0o777, status.st_size > 0) == (0o600, True)
    assert "nothing was checked" in (tmp_path / "later.html").read_text()


def test_runs_that_end_together_share_their_files(cuwhy, tmp_path):
    runs = []
    for number in range(8):
        send = shlex.join(
            map(str, sender(finding(line=number + 1, kernel=f"k{number}", title=f"fault {number}")))
        )
        words = [
            cuwhy.executable,
            "run",
            "--device",
            "t4",
            *ALL_OUTPUTS,
            "sh",
            "-c",
            f"{send}; echo; cat",
        ]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        runs.append(subprocess.Popen(words, cwd=tmp_path, env=clean_environment(), **pipes))
    for run in runs:
        run.stdout.readline()
    for run in runs:
        run.stdin.close()
    assert [run.wait(60) for run in runs] == [FOUND_ERRORS] * 8
    for flag in FLAGS:
        text = (tmp_path / f"out{flag}").read_text()
        assert all(f"fault {number}" in text for number in range(8)), flag
    findings = json.loads((tmp_path / "out--json").read_text())["findings"]
    assert [found["count"] for found in findings] == [1] * 8


def test_ranks_share_a_file_and_a_later_job_replaces_it(command, tmp_path):
    def titles_after(rank, title, job="a"):
        program = sender(finding(key=title, title=title))
        command("run", "--json", "job.json", *program, env={"RANK": rank, "SLURM_JOB_ID": job})
        return [
            each["title"] for each in json.loads((tmp_path / "job.json").read_text())["findings"]
        ]

    assert titles_after(0, "one") == ["one"]
    assert titles_after(1, "two") == ["one", "two"]
    assert titles_after(1, "again") == ["again"]
    assert titles_after(0, "other job", job="b") == ["other job"]


def test_no_secret_is_stored_or_shown(command, tmp_path):
    lines = ["above = 'FAKE0'", "tokens = load(keys[i], password='FAKE1')", "below = 'FAKE2'"]
    (tmp_path / "app.py").write_text("\n".join(lines))
    message = finding(notes=["sql://me:FAKE3@db"], places=[place("access", ("app.py", 2))])
    script = '"$@"; cp "$CUWHY_COLLECTOR/journal" "$CUWHY_COLLECTOR/handover" . # FAKE4567'
    program = ["env", "API_KEY=FAKE5", "sh", "-c", script, "-", *sender(message)]
    variables = {"HF_TOKEN": "FAKE4567", "GITHUB_ACTIONS": "true"}
    done = command("run", *ALL_OUTPUTS, *program, env=variables)
    assert "tokens = load(keys[i], password='***')" in done.stderr
    stored = [path for path in tmp_path.iterdir() if path.name != "app.py"]
    assert len(stored) == 6
    assert [path.name for path in stored if b"FAKE" in path.read_bytes()] == []
    assert "FAKE" not in done.stderr


def test_a_secret_variables_value_is_masked_in_every_name(cuwhy, command, tmp_path):
    (tmp_path / "FAKE4567").mkdir()
    (tmp_path / "FAKE4567/app.py").write_text("launch(auth=('me',\n    'FAKE1'))\n")
    frame = {"file": "FAKE4567/app.py", "line": 2, "function": "f_FAKE4567"}
    native = {"file": "/FAKE4567.so", "address": 1, "function": "g_FAKE4567"}
    places = [{"role": "access", "frames": [frame]}, {"role": "launch", "frames": [native]}]
    picture = {"grid": [1, 1, 1], "block": [1, 1, 1], "array": "FAKE4567", "element_count": 1}
    faults = [finding(kernel=f"{name}_FAKE4567", places=places, picture=picture) for name in "ab"]
    others = [
        {"type": "unchecked", "kernel": "FAKE4567", "reason": "no PTX"},
        {"type": "event", "call": "launch", "detail": "FAKE4567", "frames": [frame]},
        {"type": "line", "text": "launch FAKE4567"},
    ]
    variables = {"HF_TOKEN": "FAKE4567", "GITHUB_ACTIONS": "true"}
    done = command("run", *ALL_OUTPUTS, *sender(*faults, *others), env=variables)
    assert "***/app.py:2" in done.stderr and "'***'))" in done.stderr
    assert "FAKE" not in done.stderr
    assert [flag for flag in FLAGS if "FAKE" in (tmp_path / f"out{flag}").read_text()] == []

    (tmp_path / "written").write_text("* file=FAKE4567/app.py")
    program = sender(*faults, finding(kernel="a_other", places=places, title="new"))
    for rules, titles in [("out--generate-suppressions", ["new"]), ("written", [])]:
        result = cuwhy.run(*program, options=["--suppress", rules], env=variables, cwd=tmp_path)
        assert [found["title"] for found in result.findings] == titles


def test_an_old_report_is_masked_when_it_is_rendered_again(command, tmp_path):
    location = {"role": "access", "file": "a.py", "line": 1, "source": "f(secret='FAKE1')"}
    found = {"kind": "leak", "severity": "error", "title": "t", "locations": [location]}
    program = {"status": 0, "command": "./app --token 'FAKE 2' -n 1"}
    old = {"schema": 1, "program": program, "findings": [found]}
    (tmp_path / "old.json").write_text(json.dumps(old))
    assert "f(secret='***')" in command("report", *ALL_OUTPUTS, "old.json").stderr
    assert not any("FAKE" in (tmp_path / f"out{flag}").read_text() for flag in FLAGS)
    assert "./app --token '***' -n 1" in (tmp_path / "out--json").read_text()
