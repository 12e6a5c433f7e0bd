"""Calls that an installed library makes for itself, which may fail without a finding."""

import os
import shutil

import harness
import pytest

PROBES = {"not-started": "context", "own-memory": "invalid-free", "own-event": "api-error"}
INSTALLED = "venv/lib/python3.12/site-packages/transport"
# `make compat` puts conda-forge's Open MPI here.
MPI = harness.BUILD / "openmpi"


@pytest.fixture
def run(cuwhy, cc, tmp_path):
    flags = ["-shared", "-fPIC", "-Wl,-soname,libprobing.so"]
    library = cc("host/probing_library.c", *flags, debug=False, suffix=".so")
    program = cc("host/probing_user.c", library)

    def run_with_library(scenario, status, folder=INSTALLED):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(library, tmp_path / folder / "libprobing.so")
        paths = [str(tmp_path / folder), os.environ.get("LD_LIBRARY_PATH")]
        env = {"LD_LIBRARY_PATH": ":".join(filter(None, paths))}
        return cuwhy.run(program, scenario, status, options=["--strict"], env=env)

    return run_with_library


@pytest.mark.parametrize("scenario", PROBES)
def test_a_probe_counts_only_if_the_program_fails(run, scenario):
    run(scenario, 0).assert_silent()
    run(scenario, 1).assert_finding(PROBES[scenario], blame=scenario, says="installed library")


def test_a_launch_shows_that_the_library_recovered(run):
    result = run("recovered", 1)
    assert (result.findings, result.status) == ([], 1), str(result)


@pytest.mark.parametrize(
    ("scenario", "kind", "severity"),
    [
        ("users-memory", "invalid-free", "error"),
        ("users-event", "api-error", "warning"),
        ("lost-work", "invalid-copy", "error"),
    ],
)
def test_a_call_on_the_users_object_or_one_that_loses_work_is_reported(
    run, scenario, kind, severity
):
    run(scenario, 0).assert_finding(kind, blame=scenario, severity=severity)


def test_the_users_own_library_does_not_probe(run):
    run("own-memory", 0, folder="project/build").assert_finding("invalid-free", blame="own-memory")


@pytest.fixture(params=["as it is", "as a card"])
def run_ranks(request, cuwhy, cc):
    if not MPI.exists():
        pytest.skip("needs a CUDA-aware Open MPI: make compat-mpi")
    if request.param == "as a card" and cuwhy.device == "gpu":
        pytest.skip("the card is real")
    flags = [f"-I{MPI}/include", f"-L{MPI}/lib", f"-Wl,-rpath,{MPI}/lib", "-lmpi"]
    launcher = [MPI / "bin/mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 2]
    launcher += ["--mca", "pml", "ob1", "--mca", "btl", "self,sm,smcuda"]
    env = {"OMPI_MCA_opal_cuda_support": "true"}
    env["CUWHY_SIMULATED_CARD"] = int(request.param == "as a card")
    options = ["--check", "all", "--strict"]
    return lambda mode: cuwhy.run(
        *launcher, cc("host/ranks.c", *flags), mode, options=options, env=env
    )


@pytest.mark.parametrize("mode", ["mpi-first", "cuda-first"])
def test_cuda_aware_mpi_passes_strict(run_ranks, mode):
    run_ranks(mode).assert_silent(prints="ok\nok\n")


def test_a_fault_under_mpi_is_the_only_finding(run_ranks):
    run_ranks("overrun").assert_finding("out-of-bounds", says=r"add writes")
