"""Input past a limit, unusual but sound input, and a hostile machine. See docs/limits.md."""

import os
import shutil
import struct
import sys

import pytest
from harness import FAILED, PROGRAMS, ROOT, clean_environment, run_process, toolkit
from wire import finding, sender

pytestmark = pytest.mark.virtual

CAPS = ["prlimit", f"--data={512 << 20}", "--cpu=5"]
KERNEL = """.version 8.0
.target sm_75
.address_size 64
@outside
.visible .entry fill(.param .u64 out) {
    .reg .b64 %out; // where the result goes
    ld.param.u64 %out, [out];
    @inside
    st.global.u32 [%out], 7;
    ret;
}
"""


def ptx(outside="", inside=""):
    return KERNEL.replace("@outside", outside).replace("@inside", inside).encode()


def fatbin(claimed_size=64, unpacked_size=0):
    """Return a fatbin whose one part is PTX for sm_75, packed with zstd."""
    header = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, claimed_size)
    return header + struct.pack(
        "<HHIQI4xHHI8xQ8xQ", 1, 257, 64, 0, 0, 0, 8, 75, 0x8001, unpacked_size
    )


PAST_A_LIMIT = {
    "blocks": (ptx(inside="{" * 100_000 + "}" * 100_000), "depth of nesting"),
    "brackets": (ptx(f".global .u32 x = {'(' * 100_000}1{')' * 100_000};"), "depth of nesting"),
    "signs": (ptx(f".global .u32 x = {'-~' * 100_000}1;"), "depth of nesting"),
    "registers": (ptx(inside=".reg .b32 %r<2000000000>;"), "number of registers"),
    "initial values": (ptx(".global .u8 x[4000000000] = {1};"), "initialised data"),
    "variable": (ptx(".global .u8 x[4000000000][4000000000];"), "a variable"),
    "unpacked size": (fatbin(unpacked_size=1 << 40), f"unpacks to {1 << 40} bytes"),
}
SOUND = {
    "plain": ptx(),
    "CRLF": ptx().replace(b"\n", b"\r\n"),
    "BOM": b"\xef\xbb\xbf" + ptx(),
    "tabs": ptx().replace(b" ", b"\t"),
    "Latin-1 comment": b"// \xe9t\xe9\n" + ptx(),
    "no last newline": ptx().strip(),
    "deep blocks": ptx(inside="{" * 190 + "}" * 190),
    "many registers": ptx(inside=".reg .b32 %r<16000000>; mov.b32 %r15999999, 1;"),
}


@pytest.fixture(scope="module")
def program(cc):
    return cc("robustness/load.c", "-w")


@pytest.mark.parametrize("way", ["file", "memory"])
@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused_by_name(cuwhy, program, tmp_path, case, way):
    content, says = PAST_A_LIMIT[case]
    (tmp_path / "image").write_bytes(content)
    result = cuwhy.run(*CAPS, program, way, tmp_path / "image")
    result.assert_finding("unsupported", says=says)
    assert result.stdout == "failed\n"


def test_a_huge_file_is_refused_unread(cuwhy, program, tmp_path):
    (tmp_path / "image").write_bytes(fatbin(claimed_size=3 << 30))
    os.truncate(tmp_path / "image", 16 + (3 << 30))
    result = cuwhy.run(*CAPS, program, "file", tmp_path / "image")
    result.assert_finding("unsupported", says="over 2 GiB")
    assert result.stdout == "failed\n"


@pytest.mark.parametrize("way", ["file", "memory"])
@pytest.mark.parametrize("case", SOUND)
def test_unusual_text_runs(cuwhy, program, tmp_path, case, way):
    path = tmp_path / "mes données 核.ptx"
    path.write_bytes(SOUND[case])
    cuwhy.run(*CAPS, program, way, path).assert_silent(prints="ok")


def test_every_path_may_have_spaces_and_any_letters(cuwhy, tmp_path):
    folder = tmp_path / "é 核"
    folder.mkdir()
    shutil.copy(PROGRAMS / "robustness/load.c", folder / "mon café.c")
    flags = ["-g", "-w", f"-I{toolkit()}/include", f"-L{toolkit()}/lib64/stubs", "-lcuda"]
    assert run_process(["cc", "mon café.c", *flags, "-o", "à b"], cwd=folder).returncode == 0
    rules, variables = folder / "mes règles", {"TMPDIR": folder, "LC_ALL": "C"}
    options = ["--generate-suppressions", rules]
    result = cuwhy.run(folder / "à b", "wild", options=options, env=variables)
    found = result.assert_finding("api-error", blame="wild")
    assert found["locations"][0]["file"].endswith("é 核/mon café.c")
    assert cuwhy.run(folder / "à b", "wild", options=["--suppress", rules]).kinds == []


def test_signals_in_the_middle_of_a_finding_lose_nothing(cuwhy, program):
    result = cuwhy.run(program, "interrupted")
    assert result.assert_finding("invalid-free", blame="inside")["count"] == 300
    assert result.stdout == "ok\n"


def test_a_report_that_does_not_fit_leaves_the_old_one_whole(cuwhy, tmp_path):
    (tmp_path / "report.html").write_text("<!DOCTYPE html><title>cuwhy: the old one")
    command = ["prlimit", "--fsize=256", cuwhy.executable, "run", "--device", "virtual"]
    command += ["--html", tmp_path / "report.html", *sender(finding(severity="warning"))]
    done = run_process(command, env=clean_environment(TMPDIR=tmp_path))
    assert done.returncode == FAILED
    assert "report.html: File too large" in done.stderr
    assert "a title" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == [
        "<!DOCTYPE html><title>cuwhy: the old one"
    ]


def test_an_unwritable_kernel_cache_is_passed_over(cuwhy, program, tmp_path):
    path = tmp_path / "fill.ptx"
    path.write_bytes(ptx())
    on_card = {"CUWHY_SIMULATED_CARD": 1, "CUWHY_GENERAL_CHECKS": 1, "XDG_CACHE_HOME": path}
    result = cuwhy.run(program, "file", path, env=on_card)
    result.assert_silent(prints="ok")
    assert "1 launch checked" in result.stderr


def fetch_from_cache(home):
    """Return what the cache of PTX gives, and whether it had to compile."""
    script = "from cuwhy import ptx_cache as c; print(c.fetch(b'', 1, lambda: print(1) or b'ptx'))"
    environment = clean_environment(XDG_CACHE_HOME=home, PYTHONPATH=ROOT / "python")
    lines = run_process([sys.executable, "-c", script], env=environment).stdout.split()
    return lines[-1], len(lines) == 2


def test_the_ptx_cache_is_private_and_only_a_shortcut(tmp_path):
    compiled, cached = ("b'ptx'", True), ("b'ptx'", False)
    assert [fetch_from_cache(tmp_path), fetch_from_cache(tmp_path)] == [compiled, cached]
    assert [path.stat().st_mode & 0o77 for path in tmp_path.rglob("*")] == [0, 0, 0]
    (entry,) = tmp_path.glob("cuwhy/ptx/*")
    entry.write_bytes(entry.read_bytes()[:-2])
    assert [fetch_from_cache(tmp_path), fetch_from_cache(tmp_path)] == [compiled, cached]
    assert fetch_from_cache(entry / "under a file") == compiled
