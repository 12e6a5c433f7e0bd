"""PyTorch's operators, streams and memory."""

import functools
import sys

import pytest
from harness import main_source

ASSERT, UNWRITTEN, RACE, MEMORY = (
    "device-assert",
    "uninitialized-read",
    "stream-race",
    "out-of-memory",
)

ASSERTS = {
    "embedding": [
        r"row 31, but the table has 12",
        r"\[1, 4\].*int32.*2 of its 21",
        "least 52 rows",
    ],
    "embedding_bag": [r"row -1, but the table has 9", "padding"],
    "subscript": [r"index -7 along dimension 2, whose size is 6", "from -6 to 5"],
    "assignment": [r"index 4 along dimension 0, whose size is 4"],
    "gather": [r"index -1 along dimension 1", r"element \[1, 1\]", "does not count a negative"],
    "one_hot": [r"index 3 along dimension 1, whose size is 3", "num_classes is 3"],
    "positions": [r"row 8, but the table has 8", "table of positions", "sequence to 8 .* 11 rows"],
    "take": [r"index 24, but there are 24 elements"],
    "labels_from_one": [
        r"class 10, but its input has 10 classes",
        r"\[2\].*1 of its 3",
        "11 outputs",
    ],
    "padding_label": [r"class -1", r"\[0, 0, 1\]", "pass ignore_index=-1"],
    "raw_scores": [r"1\.5 in input", "float16", "BCEWithLogitsLoss"],
    "masked_whole": [r"weight NaN", r"\[1, 0\].*bfloat16.*4 of its 8"],
    "no_weight": [r"all the weights of a row are 0", r"row \[2\]"],
    "short_source": [r"masked_scatter"],
    "in_backward": [r"index 6 along dimension 0", "backward pass of that line"],
    "in_graph": [r"index 5 along dimension 0, whose size is 5"],
    "compiled": [r"index 22 along a dimension whose size is 20"],
    "compiled_loss": [r"index -70 along a dimension whose size is 64"],
}
FAULTS = {
    "accumulator": (UNWRITTEN, [r"add_ reads .* \(8,\), which nothing", "torch.zeros"]),
    "fetched": (UNWRITTEN, ["to the host, and nothing has written it"]),
    "refilled": (RACE, ["host code writes.*a copy to the device reads", "non_blocking=True"]),
    "added_by_index": (UNWRITTEN, [r"index_add_ reads .* \(5,\), which nothing"]),
    "half_written": (UNWRITTEN, [r"3 of 24 elements are unwritten, from \[3, 3\] on"]),
    "cache_row": (UNWRITTEN, [r"8 of 12 elements are unwritten"]),
    "no_wait": (RACE, [r"torch.sin reads", r"wait_stream"]),
    "columns": (RACE, [r"bytes 12 to 15 of 512"]),
    "reused": (RACE, [r"record_stream"]),
    "early_read": (RACE, [r"non_blocking=True", r"torch.cuda.synchronize\(\)"]),
    "rebound_input": ("use-after-free", [r"graph that is replayed", r"copy_\(\)"]),
    "broadcast": (MEMORY, [r"596 GiB", "broadcast"]),
    "kept_graph": (MEMORY, [r"autograd's graph holds 1[4-7]\d", r"graph of `losses`.*detach"]),
    "fragments": (MEMORY, [r"hold 60 MiB.*largest piece has 20 MiB", "expandable_segments"]),
    "wait_in_capture": ("api-error", [r"waits for the GPU while", r"capture began at \S+py:\d+"]),
}
VIRTUAL_ONLY = ("no_weight", "accumulator", "half_written", "cache_row", "rebound_input")
VIRTUAL_ONLY += ("early_read", "added_by_index", "refilled")


@pytest.fixture(scope="module")
def run(cuwhy):
    @functools.cache
    def run_once(program, how):
        options = ["--check", "all"] * (program == "faults")
        return cuwhy.run(f"adapters/torch_{program}.py", how, options=options, timeout=400)

    return run_once


def holds(cuwhy, scenario):
    return cuwhy.device == "virtual" or scenario not in VIRTUAL_ONLY


@pytest.mark.parametrize("scenario", ASSERTS)
def test_an_assert_names_the_line_and_the_value(cuwhy, run, scenario):
    says = ASSERTS[scenario] if holds(cuwhy, scenario) else "assertion"
    result = run("asserts", "faulty")
    result.assert_finding(ASSERT, blame=scenario, says=says, alone=False)


@pytest.mark.parametrize("scenario", FAULTS)
def test_a_fault_is_told_in_pytorchs_terms(cuwhy, run, scenario):
    if not holds(cuwhy, scenario):
        pytest.skip("holds only on the virtual GPU")
    kind, says = FAULTS[scenario]
    # The program catches the first two, and succeeds.
    severity = "warning" if kind in (MEMORY, "api-error") or scenario == "fetched" else "error"
    result = run("faults", "faulty")
    result.assert_finding(kind, blame=scenario, says=says, severity=severity, alone=False)


@pytest.mark.parametrize(("program", "faults"), [("asserts", ASSERTS), ("faults", FAULTS)])
def test_only_the_faults_are_findings(cuwhy, run, program, faults):
    faults = [each for each in faults if program == "asserts" or holds(cuwhy, each)]
    run(program, "corrected").assert_silent("ok")
    result = run(program, "faulty")
    # The NaN that one assert fails on is a finding too, once a card has told of it.
    causes = [each for each in result.findings if each["kind"] == "invalid-number"]
    assert all("masked_whole" in main_source(each) for each in causes), str(result)
    assert len(result.findings) - len(causes) == len(faults), str(result)


def test_correct_programs_give_the_cpus_results(cuwhy):
    options = ["--check", "all"] if cuwhy.device == "gpu" else ["--strict", "--device-count", "2"]
    cuwhy.run("adapters/torch_correct.py", "corrected", options=options).assert_silent("ok")


@pytest.mark.parametrize("setting", ["expandable_segments:True", "backend:cudaMallocAsync"])
def test_other_allocators(cuwhy, setting):
    scenarios, env = ["layers", "optimizers", "untouched_memory"], {"PYTORCH_ALLOC_CONF": setting}
    result = cuwhy.run("adapters/torch_correct.py", "corrected", *scenarios, env=env)
    result.assert_silent("ok")


def run_text(cuwhy, tmp_path, text, **options):
    (program := tmp_path / "program.py").write_text(f"import torch\n{text}\n")
    return cuwhy.run(program, **options)


LATE = """
table, step = torch.ones(3, device="cuda"), "nothing"
try:
    picked = table[torch.tensor([3], device="cuda")]
    step = "the lookup"
    picked.cpu()
except RuntimeError as error:
    print("passed", step, "|", error)
try:
    table + 1
except RuntimeError as error:
    print("sticky", error)
"""


@pytest.mark.virtual
@pytest.mark.parametrize(("blocking", "passed"), [("0", "the lookup"), ("1", "nothing")])
def test_an_assert_is_late_and_sticky(cuwhy, tmp_path, blocking, passed):
    result = run_text(cuwhy, tmp_path, LATE, env={"CUDA_LAUNCH_BLOCKING": blocking})
    result.assert_finding(ASSERT, at="picked =")
    assert f"passed {passed} | CUDA error: device-side assert" in result.stdout
    assert "sticky CUDA error: device-side assert" in result.stdout


@pytest.mark.virtual
def test_an_operator_that_cannot_run_is_named(cuwhy, tmp_path):
    text = 'torch.batch_norm_stats(torch.ones(2, 2, device="cuda"), 0.1)'
    result = run_text(cuwhy, tmp_path, text)
    result.assert_finding("unsupported", says="cannot run torch.batch_norm_stats", at="batch_norm")


FORKED = """
class Data(list):
    def __getitem__(self, index):
        return torch.ones(1).cuda()  # BLAME
torch.ones(1).cuda()
list(torch.utils.data.DataLoader(Data([0]), num_workers=1, multiprocessing_context="fork"))
"""


def test_cuda_in_a_forked_worker(cuwhy, tmp_path):
    run_text(cuwhy, tmp_path, FORKED).assert_finding(
        "context", blame=True, says=["forked", "spawn"]
    )


SURVIVED = """
try:
    torch.empty(1 << 42, device="cuda")
except torch.OutOfMemoryError:
    table = torch.ones(3, device="cuda")
"""


@pytest.mark.parametrize(
    ("ending", "severity"),
    [
        ("table[torch.tensor([3], device='cuda')].cpu()", "warning"),
        ("[table.sum().item() for _ in range(50)], 1 / 0", "warning"),
        ("raise SystemExit(1)", "error"),
    ],
)
def test_a_lack_of_memory_is_not_blamed_for_a_later_end(cuwhy, tmp_path, ending, severity):
    result = run_text(cuwhy, tmp_path, SURVIVED + ending)
    result.assert_finding(MEMORY, at="1 << 42", severity=severity, alone=False)


IDLE = """
import sys, cupy
pooled = cupy.empty(10 << 30, "uint8")
del pooled
if sys.argv[1:]:
    cupy.get_default_memory_pool().free_all_blocks()
torch.empty(8 << 30, dtype=torch.uint8, device="cuda")  # BLAME
"""


@pytest.mark.virtual
def test_memory_that_lies_idle_in_another_pool(cuwhy, tmp_path):
    result = run_text(cuwhy, tmp_path, IDLE, device="t4")
    result.assert_finding(MEMORY, blame=True, says=[r"10 GiB lies idle", r"free_all_blocks\(\)"])
    cuwhy.run(tmp_path / "program.py", "fixed", device="t4").assert_silent()


def test_a_program_that_stays_on_the_cpu_starts_nothing(cuwhy):
    text = "import torch; torch.ones(2).sum(); assert not torch.cuda.is_initialized()"
    result = cuwhy.run(sys.executable, "-c", text)
    assert (result.status, result.findings) == (0, [])


BORROWED = {
    "plain": r"root of -2.*first at \[1, 1\]",
    "subclass": "root of -3",
    "transposed": r"root of -4.*float64 of shape \(3, 2\)",
    "out": "logarithm of -5",
    "number": "infinity by 0",
    "list": "root of -6",
    "tuple": "at least two values",
}


@pytest.mark.virtual
def test_a_cards_adapter_describes_each_form_of_call(cuwhy):
    options = {"options": ["--check", "all"], "env": {"CUWHY_SIMULATED_CARD": 1}}
    result = cuwhy.run("adapters/torch_borrowed.py", "faulty", **options)
    for tag, says in BORROWED.items():
        result.assert_finding(
            "invalid-number", blame=tag, says=says, severity="warning", alone=False
        )
    assert len(result.findings) == len(BORROWED)
    cuwhy.run("adapters/torch_borrowed.py", "corrected", **options).assert_silent("ok")
