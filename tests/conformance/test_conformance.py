"""The virtual GPU must give the answers that an H200 gave, line for line."""

import re
from pathlib import Path

import harness
import pytest

HERE = Path(__file__).parent
pytestmark = pytest.mark.virtual


def groups(text):
    parts = re.split(r"^\[(\w+)\]\n", text, flags=re.M)[1:]
    return dict(zip(parts[::2], parts[1::2], strict=True))


def recorded(program):
    return groups((HERE / f"{program}.txt").read_text())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("conformance")
    built = harness.run_process([HERE / "build.sh", path])
    assert built.returncode == 0, built.stderr
    return path


@pytest.fixture(scope="module")
def answers(cuwhy, folder):
    found = {}
    for program in ("driver", "runtime"):
        result = cuwhy.run(folder / program, folder, device="h200")
        assert "internal-error" not in result.kinds, str(result)
        found |= groups(result.stdout)
    return found


@pytest.mark.parametrize(
    ("program", "group"),
    [(program, group) for program in ("driver", "runtime") for group in recorded(program)],
)
def test_group_answers_as_the_card_did(answers, program, group):
    assert answers[group].splitlines() == recorded(program)[group].splitlines()


@pytest.mark.parametrize("group", recorded("h100"))
def test_the_h100_differs_as_that_card_did(cuwhy, folder, group):
    result = cuwhy.run(folder / "driver", folder, group, device="h100")
    assert groups(result.stdout)[group].splitlines() == recorded("h100")[group].splitlines()


def test_every_group_has_been_recorded_to_its_end(answers):
    every = recorded("driver") | recorded("runtime")
    assert set(answers) == set(every)
    assert all(text.endswith("wait status = 0\n") for text in every.values())


@pytest.mark.parametrize(("program", "least"), [("driver", 200), ("runtime", 80)])
def test_recording_covers_the_api(program, least):
    text = "".join(recorded(program).values())
    assert len(set(re.findall(r"^(cu(?:da)?[A-Z]\w+)[(:]", text, flags=re.M))) >= least
