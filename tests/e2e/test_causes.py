"""A symptom with several possible causes gets the fix that the evidence supports, and a cause with
several symptoms gets one finding."""

import pytest

BOUNDS, ARGUMENTS, RACE = "out-of-bounds", "kernel-arguments", "data-race"

CAUSES = {
    "half-size": (BOUNDS, "exactly twice.*allocate 32 elements.*sizeof"),
    "spare-blocks": (BOUNDS, "return early.*or give out an element for each of the 96 threads"),
    "pitch-in-elements": (BOUNDS, r"the pitch, 512, is in bytes.*\(char \*\)rows"),
    "row-too-many": (BOUNDS, "keep the index below 1024"),
    "unsigned-wrap": (BOUNDS, "-1 wrapped around in an unsigned int"),
    "last-value": (BOUNDS, "the last valid index is 9"),
    "wild-value": (BOUNDS, "unset or of another type"),
    "flat-as-table": (BOUNDS, "rows holds a device pointer for each row"),
    "heap-full": (BOUNDS, "null pointer.*cudaLimitMallocHeapSize"),
    "no-row-test": (BOUNDS, "x and y are each tested"),
    "variable-by-name": (ARGUMENTS, "for out.*cudaGetSymbolAddress"),
    "value-in-list": (ARGUMENTS, "entry 0 .* is a device pointer.*&pointer"),
    "stream-for-size": ("launch-resources", "a stream comes fourth"),
    "unused-axis": ("launch-config", "give 1 for an unused dimension"),
    "large-local": ("launch-resources", "512 KiB.*local arrays smaller"),
    "not-cooperative": ("launch-config", "not cooperative.*cudaLaunchCooperativeKernel"),
    "same-array": (RACE, "the same memory for.*separate array"),
    "warp-tail": (RACE, r"only one warp runs, use __syncwarp\(\)"),
    "cleared-inside": (RACE, "set it before the launch"),
    "two-dynamic": (RACE, "extern __shared__ arrays, which all start at the same byte"),
    "truncated": ("invalid-copy", "the low 32 bits of the address"),
    "into-neighbour": ("invalid-copy", "past the end of its host buffer"),
    "read-only": ("invalid-copy", "destination is read-only"),
    "stale-after-failure": ("out-of-memory", "the size is -4"),
    "short-buffers": ("invalid-copy", r"only 32 bytes.*the same goes for causes.cu:\d+"),
    "short-throughout": (BOUNDS, "at least 192 bytes"),
    "null-throughout": ("invalid-copy", "destination is a null pointer"),
    "never-filled": ("invalid-copy", "are swapped"),
    "two-owners": ("invalid-free", "already been freed.*the same goes for"),
    "freed-pair": ("use-after-free", "reads x.*also reads y, which was freed at"),
    "unwritten-pair": ("uninitialized-read", r"also reads y\[0\], which nothing has written"),
    "racing-in-blocks": (RACE, "y races too.*atomic"),
    "racing-pair": (RACE, "y races too"),
}


@pytest.fixture(scope="module")
def program(nvcc):
    return nvcc("host/causes.cu")


@pytest.mark.virtual
@pytest.mark.parametrize("scenario", CAUSES)
def test_cause(cuwhy, program, scenario):
    kind, says = CAUSES[scenario]
    blame = None if scenario == "large-local" else scenario
    cuwhy.run(program, scenario).assert_finding(kind, blame=blame, says=says)
    cuwhy.run(program, scenario, "fixed").assert_silent(prints="ok")


@pytest.mark.virtual
def test_overruns_of_different_lengths_are_both_told(cuwhy, program):
    assert cuwhy.run(program, "short-for-copy-and-kernel").kinds == ["invalid-copy", BOUNDS]


@pytest.mark.virtual
def test_an_allocation_that_is_too_short_counts_its_first_kernels_repeats(cuwhy, program):
    assert "this happened 2 times" in cuwhy.run(program, "short-throughout").stderr


@pytest.mark.virtual
def test_each_kernel_needs_its_own_guard(cuwhy, program):
    assert cuwhy.run(program, "two-without-guards").kinds == [BOUNDS, BOUNDS]


@pytest.mark.virtual
def test_without_lines_further_races_are_not_listed(cuwhy, nvcc):
    program = nvcc("host/causes.cu", "-g", debug=False)
    finding = cuwhy.run(program, "racing-pair").assert_finding(RACE, says="of the PTX")
    assert not any("races too" in note for note in finding["notes"])


@pytest.mark.virtual
def test_each_line_is_listed_before_any_is_repeated(cuwhy, program):
    finding = cuwhy.run(program, "same-array").assert_finding(RACE)
    roles = [location["role"] for location in finding["locations"]]
    assert roles == ["access", "launch", "allocation", "other access"]
