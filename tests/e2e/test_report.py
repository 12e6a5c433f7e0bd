"""What becomes of findings: merging, severities, suppressions, and saved reports."""

import json
import os
import shutil
import socket

import pytest
from harness import FAILED, FOUND_ERRORS, clean_environment, run_process
from wire import finding, place, sender


@pytest.mark.virtual
def test_the_text_and_the_json_keep_the_contract(cuwhy, tmp_path):
    (tmp_path / "bayes.py").write_text("\n" * 16 + "    stop = row_start[doc + 1]\n")
    framework = ("/venv/lib/python3.12/site-packages/numba_cuda/numba/cuda/api.py", 90)
    message = finding(
        title="classify reads row_start[1001]",
        count=24,
        notes=["launched at \x011\x02"],
        places=[
            place("access", (tmp_path / "bayes.py", 17)),
            place("launch", framework, (tmp_path / "bayes.py", 34)),
        ],
    )
    result = cuwhy.run(*sender(message, ["exit", 1]), cwd=tmp_path)
    assert result.stderr.splitlines()[:8] == [
        "error[out-of-bounds]: classify reads row_start[1001]",
        "  --> bayes.py:17",
        "   |",
        "17 |     stop = row_start[doc + 1]",
        "   |",
        "   = launched at bayes.py:34",
        "  fix: a fix",
        "",
    ]
    assert result.status == FOUND_ERRORS
    assert result.report["schema"] == 1
    assert result.report["device"] == {"name": "NVIDIA H200", "virtual": True}
    assert result.report["program"]["status"] == 1
    assert result.findings[0]["count"] == 24
    places = [(at["role"], at["file"], at["line"]) for at in result.findings[0]["locations"]]
    assert places == [("access", "bayes.py", 17), ("launch", "bayes.py", 34)]


def test_places_in_one_helper_are_told_apart_by_their_callers(cuwhy):
    places = [place(role, ("a.cu", 4), ("a.cu", at)) for role, at in [("free", 20), ("first", 11)]]
    result = cuwhy.run(*sender(finding(notes=["freed at \x011\x02"], places=places)))
    assert "= called from a.cu:20\n   = freed at a.cu:4 (called from a.cu:11)\n" in result.stderr


def test_a_destructor_is_named_with_the_line_that_ran_it(cuwhy):
    freed = place("free", ("a.cu", 5), ("a.cu", 14))
    freed["frames"][0]["function"] = "Buffer::~Buffer"
    message = finding(notes=["freed at \x011\x02"], places=[place("copy", ("a.cu", 16)), freed])
    assert cuwhy.run(*sender(message)).findings[0]["notes"] == [
        "freed at a.cu:5 (called from a.cu:14)"
    ]


def test_a_line_is_not_taken_for_a_longer_one_in_the_words(cuwhy):
    places = [place("access", ("a.cu", 17)), place("launch", ("a.cu", 1))]
    result = cuwhy.run(*sender(finding(notes=["at \x010\x02"], places=places)))
    assert "::: a.cu:1 (launch)" in result.stderr


def test_an_installed_package_is_blamed_if_nothing_else_is_the_users(cuwhy):
    files = ["/v/site-packages/numba/a.py", "/v/site-packages/app/b.py", "/v/bin/app"]
    frames = [{"file": file, "line": 1, "foreign": "packages" in file} for file in files]
    result = cuwhy.run(*sender(finding(places=[{"role": "launch", "frames": frames}])))
    assert result.findings[0]["locations"][0]["file"] == files[1]


def test_repeats_merge_and_independent_faults_do_not(cuwhy):
    messages = [finding(count=3), finding(count=4), finding(line=8), finding(key="other")]
    result = cuwhy.run(*sender(*messages, finding("misaligned")))
    assert [found["count"] for found in result.findings] == [7, 1, 1, 1]


def test_a_withdrawn_finding_is_gone(cuwhy):
    withdrawal = {"type": "withdraw", "kind": "out-of-memory", "key": "a"}
    raised = [finding("out-of-memory", key=key) for key in "ab"]
    assert cuwhy.run(*sender(raised[0], withdrawal), options=["--halt"]).status == 0
    assert cuwhy.run(*sender(*raised, withdrawal)).kinds == ["out-of-memory"]


API_ERROR = finding("api-error", severity="error-if-program-fails")
UNSUPPORTED = finding("unsupported", stops_program=True)
UNCHECKED = {"type": "unchecked", "kernel": "gemm", "reason": "it has no PTX"}


@pytest.mark.parametrize(
    ("messages", "exits", "status", "severities"),
    [
        ([API_ERROR], 0, 0, ["warning"]),
        ([API_ERROR], 1, FOUND_ERRORS, ["error"]),
        ([finding(severity="warning")], 3, 3, ["warning"]),
        ([finding(severity="warning"), finding()], 0, FOUND_ERRORS, ["error"]),
        ([UNSUPPORTED], 0, 0, ["warning"]),
        ([UNSUPPORTED], 1, FAILED, ["warning"]),
        ([UNSUPPORTED, finding()], 1, FOUND_ERRORS, ["warning", "error"]),
        ([finding("internal-error")], 0, FAILED, ["warning"]),
        (["not JSON"], 0, FAILED, ["warning"]),
    ],
)
def test_exit_status(cuwhy, messages, exits, status, severities):
    result = cuwhy.run(*sender(*messages, ["exit", exits]))
    assert (result.status, [found["severity"] for found in result.findings]) == (status, severities)


def test_strict_objects_to_what_was_not_checked(cuwhy, cc):
    clean = [str(cc("command/process.c")), "once", "fixed"]

    def run(*messages):
        script = '"$1" "$2" "$3"; shift 3; "$@"'
        return cuwhy.run("sh", "-c", script, "-", *clean, *sender(*messages), options=["--strict"])

    run().assert_silent()
    assert run(finding(severity="warning")).status == FOUND_ERRORS
    unchecked = run(UNCHECKED, UNCHECKED)
    assert unchecked.status == FOUND_ERRORS
    assert unchecked.coverage["unchecked"] == [{"kernel": "gemm", "reason": "it has no PTX"}]
    assert "not checked: gemm: it has no PTX" in unchecked.stderr
    assert cuwhy.run("true", options=["--strict"]).status == FOUND_ERRORS


def test_a_flood_of_warnings_hides_no_other_finding(cuwhy):
    flood = ["repeat", finding(severity="warning", places=[]), 10_002]
    result = cuwhy.run(*sender(flood, finding(title="late"), finding("leak", severity="warning")))
    assert [found["title"] for found in result.findings[-2:]] == ["late", "a title"]
    assert (len(result.findings), result.status) == (10_002, FOUND_ERRORS)
    assert "error[out-of-bounds]: late" in result.stderr
    assert "1 error, 10003 warnings (2 of them only counted)" in result.stderr


def test_take_gives_each_test_its_own_findings(cuwhy):
    take = {"type": "take", "sources": {"/tmp/7.py": "x[9] = 1"}, "labels": {"/tmp/7.py": "In[3]"}}
    raised = finding(places=[place("access", ("/tmp/7.py", 1))])
    output = cuwhy.run(*sender(raised, take, take, raised, take)).stdout
    first, second, third = json.loads("[" + output.replace("\n}\n{", "},{") + "]")
    assert "--> In[3]:1\n   |\n 1 | x[9] = 1" in first["findings"][0]["text"]
    assert second["findings"] == []
    assert third["findings"][0]["text"] == first["findings"][0]["text"]


def test_a_later_take_has_its_own_words_and_numbers(cuwhy):
    take = {"type": "take"}
    steps = [take, finding(title="one", count=3), take, finding(title="two", count=5), take]
    result = cuwhy.run(*sender(*steps))
    last = json.loads("[" + result.stdout.replace("\n}\n{", "},{") + "]")[-1]
    assert [(f["title"], f["count"], f["repeats"]) for f in last["findings"]] == [("two", 5, 0)]
    assert [(f["title"], f["count"]) for f in result.findings] == [("one", 8)]


def test_a_failed_call_is_an_error_only_for_the_test_that_failed(cuwhy):
    steps = [API_ERROR, {"type": "take", "failed": True}, API_ERROR, {"type": "take"}]
    answers = json.loads("[" + cuwhy.run(*sender(*steps)).stdout.replace("\n}\n{", "},{") + "]")
    assert [answer["findings"][0]["severity"] for answer in answers] == ["error", "warning"]


def test_a_saved_report_renders_as_the_run_did(cuwhy, cc, tmp_path):
    run = cuwhy.run(cc("command/process.c"), "two")
    (tmp_path / "saved.json").write_text(json.dumps(run.report))
    again = cuwhy.reporting("report", tmp_path / "saved.json")
    assert (again.status, again.stderr, again.report) == (run.status, run.stderr, run.report)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('{"schema": 1, "find', "not JSON"),
        ("[]", "not a cuwhy report"),
        ('{"schema": 1, "findings": [{"kind": 3}]}', "finding 1 lacks"),
    ],
)
def test_a_damaged_report_is_named_and_the_others_are_kept(cuwhy, tmp_path, content, complaint):
    warning = {"kind": "leak", "severity": "warning", "title": "kept"}
    (tmp_path / "good.json").write_text(json.dumps({"schema": 1, "findings": [warning]}))
    (tmp_path / "bad.json").write_text(content)
    result = cuwhy.reporting("report", "bad.json", "good.json", cwd=tmp_path)
    assert (result.status, result.kinds) == (FAILED, ["leak"])
    assert "cannot read bad.json" in result.stderr
    assert complaint in result.stderr


def test_merged_reports_name_each_device_once(cuwhy, tmp_path):
    devices = [("A100", True), ("A10", True), ("A100", False), ("A10", True)]
    for number, (name, virtual) in enumerate(devices):
        report = {"schema": 1, "findings": [], "device": {"name": name, "virtual": virtual}}
        (tmp_path / f"{number}.json").write_text(json.dumps(report | {"program": {"status": 0}}))
    done = cuwhy.command("report", *sorted(tmp_path.iterdir()))
    assert done.stderr.endswith("on a virtual A100 and a virtual A10 and a real A100\n")


def test_fingerprints_that_are_not_ours_merge_nothing(cuwhy, tmp_path):
    found = [{"kind": "leak", "severity": "error", "title": t, "fingerprint": t} for t in "xy"]
    (tmp_path / "other.json").write_text(json.dumps({"schema": 1, "findings": found}))
    assert cuwhy.reporting("report", tmp_path / "other.json").kinds == ["leak", "leak"]


def mpirun(*command):
    assert shutil.which("mpirun"), "Open MPI is not installed"
    flags = ["--allow-run-as-root", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo"]
    # Or the first rank to exit with 66 takes the others down.
    flags += ["--mca", "orte_abort_on_non_zero_status", "0"]
    return ["mpirun", *flags, "-n", "4", *command]


def test_each_rank_writes_a_report_and_they_merge(cuwhy, cc, tmp_path):
    rank = [cuwhy.executable, "run", "--json", "%r-%h-%p.json", cc("command/process.c"), "once"]
    run_process(mpirun(*rank), cwd=tmp_path, env=clean_environment())
    names = sorted(os.listdir(tmp_path))
    host = socket.gethostname()
    assert [name.rsplit("-", 1)[0] for name in names] == [f"{n}-{host}" for n in range(4)]
    merged = cuwhy.reporting("report", *names, cwd=tmp_path)
    found = merged.assert_finding("invalid-free", blame="release")
    assert [(each["rank"], each["host"]) for each in found["processes"]] == [
        (n, host) for n in range(4)
    ]
    assert f"this happened 4 times, in ranks 0-3 on {host}" in merged.stderr


def test_the_rank_that_failed_first_comes_first(cuwhy, cc, tmp_path):
    program, names = cc("command/process.c"), [f"{rank}.json" for rank in range(4)]
    endings = {
        3: f"{program} once fixed; kill $$",
        2: f"{program} threads; exit 3",
        0: f"{program} once; kill $$",
        1: f"{program} once fixed; exit 1",
    }
    for rank, script in endings.items():
        place = {"RANK": rank, "WORLD_SIZE": 4}
        cuwhy.command("run", "--json", names[rank], "sh", "-c", script, env=place, cwd=tmp_path)
    merged = cuwhy.reporting("report", *names, cwd=tmp_path)
    assert [each["processes"][0]["rank"] for each in merged.findings] == [2, 0]
    assert merged.report["program"]["status"] == 3
    assert merged.stderr.endswith("; the first error was in rank 2\n")


def test_one_run_covers_a_whole_mpirun(cuwhy, cc):
    result = cuwhy.run(*mpirun(cc("command/process.c"), "once"))
    found = result.assert_finding("invalid-free", blame="release")
    assert sorted(each["rank"] for each in found["processes"]) == [0, 1, 2, 3]


@pytest.mark.parametrize("variable", ["RANK", "SLURM_PROCID", "PMI_RANK"])
def test_other_launchers_ranks_are_known(cuwhy, cc, variable):
    result = cuwhy.run(cc("command/process.c"), "once", env={variable: 5})
    assert "in rank 5 on" in result.stderr


@pytest.mark.parametrize(
    "launcher",
    [
        "RANK=5 LOCAL_RANK=1 SLURM_PROCID=2",
        "PMI_RANK=5 SLURM_PROCID=0",
        "PMI_ID=5",
        "MV2_COMM_WORLD_RANK=5",
        "JSM_NAMESPACE_RANK=5",
        "PALS_RANKID=5",
        "FLUX_TASK_RANK=5 SLURM_PROCID=0",
        "SLURM_PROCID=5",
    ],
)
def test_a_rank_is_known_under_each_launcher(cuwhy, cc, tmp_path, launcher):
    variables = dict(each.split("=") for each in launcher.split())
    program = [cc("command/process.c"), "once"]
    cuwhy.command("run", "--json", "%r.json", *program, env=variables, cwd=tmp_path)
    (found,) = cuwhy.reporting("report", tmp_path / "5.json").findings
    assert [each["rank"] for each in found["processes"]] == [5]
