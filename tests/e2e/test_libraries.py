"""NVIDIA's header libraries give right results, and draw no finding under every check."""

import pytest

ALGORITHMS = (
    "thrust_sort thrust_merge_sort thrust_scan thrust_reduce thrust_copy_if "
    "thrust_in_place thrust_unique_bytes cub_long_runs "
    "cub_sort_pairs cub_histogram cub_run_lengths cub_segmented_sum cub_block"
)
GROUPS_AND_RANDOM = "tiles coalesced grid_sync wide_tiles async_copy xorwow philox mrg32k3a"


@pytest.mark.parametrize(
    ("source", "scenario"),
    [("algorithms.cu", name) for name in ALGORITHMS.split()]
    + [("groups_and_random.cu", name) for name in GROUPS_AND_RANDOM.split()],
)
def test_right_and_silent(cuwhy, nvcc, source, scenario):
    result = cuwhy.run(nvcc(f"libraries/{source}", "-lineinfo", debug=False), scenario)
    result.assert_silent(prints="ok")
    assert result.coverage["launches"] and not result.coverage["unchecked"], str(result)


@pytest.mark.virtual
def test_ranges_that_may_not_overlap_still_race(cuwhy, nvcc):
    result = cuwhy.run(nvcc("libraries/algorithms.cu", "-lineinfo", debug=False), "thrust_overlap")
    result.assert_finding("data-race")
