"""The libraries' rows against a card's recordings, which recorder.py describes."""

import json
import re
from pathlib import Path

import pytest

HERE = Path(__file__).parent
LIBRARIES = sorted(path.stem.removeprefix("calls_") for path in HERE.glob("calls_*.py"))


def parse(text):
    return [(name, json.loads(result)) for name, result in re.findall(r"(.+)\t(.+)", text)]


def agrees(got, recorded):
    if not (isinstance(got, list) and isinstance(recorded, list)):
        return got == recorded
    (holes, _, *sums), (card_holes, tolerance, *card_sums) = got, recorded
    return holes == card_holes and sums == pytest.approx(card_sums, abs=tolerance * card_sums[0])


def differences(name, got, recorded):
    if isinstance(got, str):
        # A launch that fails inside cuBLAS comes out as either of these two.
        recorded = recorded.replace(":14", ":13") if name.startswith("cublas") else recorded
        pairs = zip(got.split(), recorded.split(), strict=True)
        return [f"{name}: {ours}, on a card {theirs}" for ours, theirs in pairs if ours != theirs]
    pairs = enumerate(zip(got, recorded, strict=True))
    return [f"{name}[{i}]: {a}, on a card {b}" for i, (a, b) in pairs if not agrees(a, b)]


def compare(result, library, mode):
    recorded = parse((HERE / "recorded" / f"{library}.{mode}.txt").read_text())
    got = parse(result.stdout)
    assert [name for name, _ in got] == [name for name, _ in recorded], result.stderr[-3000:]
    pairs = zip(got, recorded, strict=True)
    found = [each for (name, a), (_, b) in pairs for each in differences(name, a, b)]
    assert not found, "\n".join(found)
    return recorded


def calls_in(findings, *kinds):
    return {each["title"].split()[0] for each in findings if each["kind"] in kinds}


def usual_name(line):
    return line.split()[0].replace("_v2", "")


@pytest.mark.parametrize("library", LIBRARIES)
def test_results_are_a_cards_and_only_refused_calls_draw_a_finding(cuwhy, library):
    result = cuwhy.run(HERE / "recorder.py", library, "results", options=["--check", "all"])
    recorded = compare(result, library, "results")
    refused = {usual_name(name) for name, (status, *_) in recorded if status}
    assert set(result.kinds) <= {"api-error"}, result.stderr
    assert calls_in(result.findings, "api-error") <= refused, result.stderr


@pytest.mark.virtual
@pytest.mark.parametrize("library", LIBRARIES)
def test_bad_numbers_get_a_cards_status(cuwhy, library):
    result = cuwhy.run(HERE / "recorder.py", library, "statuses", options=["--check", "api"])
    compare(result, library, "statuses")
