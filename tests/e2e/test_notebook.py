"""`%load_ext cuwhy` in a real kernel."""

import contextlib
import re
from importlib.util import find_spec

import pytest
from harness import clean_environment, run_process
from jupyter_client.manager import start_new_kernel

NUMBA = f"""import numpy as np, warnings
from {"numba" if find_spec("numba") else "numba_cuda_mlir"} import cuda
warnings.simplefilter("ignore")
@cuda.jit
def mark(cells):
    cells[cuda.grid(1)] = 1
view = cuda.to_device(np.zeros(64))[:10]
"""


@pytest.fixture
def start(cuwhy):
    """Starts a kernel, and gives a function that runs a cell and returns what it shows."""
    package = cuwhy.executable.parent.parent / "lib/cuwhy/python"
    with contextlib.ExitStack() as stack:

        def start():
            env = clean_environment(PYTHONPATH=package, CUWHY_DEVICE=cuwhy.device)
            manager, client = start_new_kernel(env=env | {"NO_COLOR": "1"})
            stack.callback(manager.shutdown_kernel, now=True)
            stack.callback(client.stop_channels)

            def run_cell(code):
                messages, shown = [], {"text/plain": "", "text/html": ""}
                client.execute_interactive(code, timeout=300, output_hook=messages.append)
                for content in (message["content"] for message in messages):
                    shown["text/plain"] += content.get("text", "") + content.get("evalue", "")
                    for form in shown:
                        shown[form] += content.get("data", {}).get(form, "")
                return shown["text/plain"], shown["text/html"]

            return run_cell

        yield start


def test_a_finding_stands_under_its_cell(start):
    run_cell = start()
    assert "cuwhy: checking" in run_cell("%load_ext cuwhy")[0]
    assert run_cell(NUMBA) == run_cell("mark[1, 10](view)") == ("", "")
    text, html = run_cell("mark[1, 11](view)")
    for shown in (text, html):
        for words in [
            "mark writes cells[10]",
            "cells[cuda.grid(1)] = 1",
            "Cell In[2]:6",
            "In[4]:1",
        ]:
            assert words in shown
    assert "<svg" in html and "ipykernel" not in html and "ipython-input" not in html
    assert run_cell("mark[1, 9](view)") == ("", "")


@pytest.mark.virtual
def test_a_trail_reads_its_names_from_the_running_cell(start):
    run_cell = start()
    run_cell("%load_ext cuwhy")
    guarded = "spot = cuda.grid(1)\n    if spot < 11:\n        cells[spot] = 1"
    text, _ = run_cell(NUMBA.replace("cells[cuda.grid(1)] = 1", guarded) + "mark[2, 8](view)")
    assert "spot is " in text and "the test finds spot" in text, text


def test_loading_it_after_cuda_asks_for_a_restart(start, tmp_path):
    run_process(["cc", "-shared", "-xc", "/dev/null", "-o", tmp_path / "libcuda.so.1"])
    run_cell = start()
    run_cell(f"import ctypes, sys; driver = ctypes.CDLL('{tmp_path}/libcuda.so.1')")
    assert "restart the notebook's kernel" in run_cell("%load_ext cuwhy")[0]
    run_cell("sys.modules['google.colab'] = sys")
    assert "Runtime > Restart session" in run_cell("%load_ext cuwhy")[0]


@pytest.mark.virtual
def test_with_no_driver_an_earlier_import_asks_for_a_restart_too(start):
    run_cell = start()
    run_cell(NUMBA.splitlines()[1])
    assert re.search(r"by `import \S+`.*restart", run_cell("%load_ext cuwhy")[0])
