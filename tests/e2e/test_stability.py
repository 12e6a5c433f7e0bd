"""What users stored with any release opens whole in this one. See docs/stability.md."""

import json
import re

import pytest
from harness import FAILED, ROOT
from wire import finding, place, sender

STORED = ROOT / "tests" / "stored"


def samples(pattern):
    paths = sorted(STORED.glob(f"*/{pattern}"))
    assert paths, f"no stored sample is named {pattern}"
    return pytest.mark.parametrize("sample", paths, ids=lambda path: str(path.relative_to(STORED)))


def less_new_fields(new, old):
    """Return `new` without the fields that `old` lacks, since a later release may add some."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: less_new_fields(new[name], old[name]) for name in old if name in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(less_new_fields, new, old))
    return new


@samples("report-*.json")
def test_a_stored_report_loses_nothing(cuwhy, sample, tmp_path):
    stored = json.loads(sample.read_text())
    del stored["schema"], stored["version"]
    result = cuwhy.reporting("report", "--sarif", "sarif", "--html", "html", sample, cwd=tmp_path)
    assert less_new_fields(result.report, stored) == stored
    assert all(found["title"] in result.stderr for found in stored["findings"])


@samples("report-run.json")
def test_whole_numbers_may_have_gained_a_point(cuwhy, sample, tmp_path):
    (tmp_path / "floats.json").write_text(
        json.dumps(json.loads(sample.read_text(), parse_int=float))
    )
    assert cuwhy.reporting("report", tmp_path / "floats.json") == cuwhy.reporting("report", sample)


@samples("rules.txt")
def test_stored_rules_hide_what_they_did(cuwhy, sample, tmp_path):
    cases = json.loads(sample.with_name("rules-cases.json").read_text())
    messages = [
        finding(
            kind,
            kernel=kernel,
            key=f"{kernel}{function}",
            title=verdict,
            places=[place("access", (file, 1, *function))],
        )
        for verdict in ("hidden", "shown")
        for kind, kernel, file, *function in cases[verdict]
    ]
    result = cuwhy.run(*sender(*messages), options=["--suppress", sample], cwd=tmp_path)
    assert [found["title"] for found in result.findings] == ["shown"] * len(cases["shown"])
    assert result.report["suppressed"] == len(cases["hidden"])


@samples("devices.json")
def test_a_stored_profile_name_means_the_same_card(cuwhy, sample):
    listing = cuwhy.command("devices").stdout
    for name, (card, capability) in json.loads(sample.read_text()).items():
        assert cuwhy.run("true", device=name).report["device"]["name"] == card
        assert re.search(rf" {card} +{capability} ", listing)


def test_a_newer_report_asks_for_an_update(cuwhy, tmp_path):
    (tmp_path / "new.json").write_text('{"schema": 2, "version": "9.1", "findings": []}')
    done = cuwhy.command("report", "new.json", cwd=tmp_path)
    assert done.returncode == FAILED
    assert "new.json: it has schema 2" in done.stderr and "update it to 9.1" in done.stderr


def test_a_newer_kind_is_named_and_the_other_findings_are_kept(cuwhy, tmp_path):
    found = [{"kind": kind, "severity": "warning", "title": "t"} for kind in ("novel", "leak")]
    (tmp_path / "new.json").write_text(
        json.dumps({"schema": 1, "version": "9.1", "findings": found})
    )
    result = cuwhy.reporting("report", tmp_path / "new.json")
    assert (result.status, result.kinds) == (FAILED, ["leak"])
    assert "unknown kind 'novel'" in result.stderr and "update it to 9.1" in result.stderr


@pytest.mark.parametrize("flag", ["--suppress", "--generate-suppressions"])
def test_newer_rules_ask_for_an_update_before_the_program_starts(cuwhy, tmp_path, flag):
    (tmp_path / "rules").write_text("version 3\nleak line=3\n")
    done = cuwhy.command("run", flag, "rules", "echo", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (FAILED, "")
    assert "rules:1: these rules are of version 3" in done.stderr and "update" in done.stderr


@pytest.mark.parametrize(
    ("encoding", "says"), [("utf-8-sig", "no findings"), ("utf-16", "as UTF-8")]
)
def test_a_report_that_windows_has_saved(cuwhy, tmp_path, encoding, says):
    (tmp_path / "saved.json").write_text('{"schema": 1,\r\n"findings": []}', encoding)
    assert says in cuwhy.command("report", tmp_path / "saved.json").stderr
