"""PTX loads on the virtual GPU only if ptxas would assemble it, and always if it would."""

import re
import struct

import pytest
from harness import BUILD, PROGRAMS, run_process

pytestmark = pytest.mark.virtual

STAGES = BUILD / "tests" / "stages" / "ptx_stages"
PLAIN, ODD = (
    [line for line in part.splitlines() if not line.startswith("#")]
    for part in (PROGRAMS / "ptx" / "instructions.txt").read_text().split("\n\n")
)
SEEDS = PLAIN + ODD
KERNEL = (
    ".global .u32 in_global; .shared .u32 in_shared; .const .u32 in_const;"
    ".entry k() { .reg .b16 %%h<4>; .reg .b32 %%r<4>; .reg .b64 %%d<4>; .reg .f32 %%f<4>;"
    ".reg .f64 %%g<4>; .reg .pred %%p<4>; .reg .u32 %%u; .reg .s64 %%s; .reg .f16 %%half;"
    "%s\n%s\nend: ret; }"
)
OPERANDS = ["%h3", "%r3", "%d3", "%f3", "%g3", "%p3", "%u", "%s", "%half", "1", "1.5", "%tid.x"]
TYPES = ["pred", "b16", "b32", "b64", "u8", "u16", "u32", "s32", "s64", "f16", "f32", "f64"]
FIRST_LINE = 5


def module(body, version="9.0", target="sm_90a"):
    return f".version {version}\n.target {target}\n.address_size 64\n{body}\n"


def kernel(instructions, version="9.0", target="sm_90a"):
    wide = ".reg .b128 %q<2>;" if version >= "8.3" and target >= "sm_70" else ""
    return module(KERNEL % (wide, "\n".join(f"{text};" for text in instructions)), version, target)


@pytest.fixture
def judges(tmp_path):
    path = tmp_path / "judged.ptx"

    class Judges:
        @staticmethod
        def cuwhy(texts):
            path.write_text("".join(f"{text}\0" for text in texts))
            return run_process([STAGES, "verdict", path]).stdout.splitlines()

        @staticmethod
        def ptxas(text, *options):
            path.write_text(text)
            target = re.search(r"\.target (sm_(\d+)\w?)", text)
            card = target[1] if int(target[2]) >= 75 else "sm_75"
            command = ["ptxas", f"-arch={card}", "-O0", path, "-o", path.with_suffix(".cubin")]
            return run_process([*command, *options])

        @classmethod
        def compare(cls, instructions, **header):
            """Return the instructions that only ptxas refuses, and all that it refuses."""
            errors = cls.ptxas(kernel(instructions, **header)).stderr
            assert "fatal   : Parsing" not in errors, errors[-400:]
            lines = {int(line) for line in re.findall(r"line (\d+); error", errors)}
            refused = {instructions[line - FIRST_LINE] for line in lines}
            verdicts = cls.cuwhy(kernel([text], **header) for text in instructions)
            ours = {
                text: verdict
                for text, verdict in zip(instructions, verdicts, strict=True)
                if verdict != "valid"
            }
            assert not {text: ours[text] for text in ours.keys() - refused}
            return refused - ours.keys(), refused

    return Judges


def with_other_operands(seed):
    for match in re.finditer(r"(?<![\[{|!])%\w+\d(?![\]}|])", seed):
        yield from (seed[: match.start()] + other + seed[match.end() :] for other in OPERANDS)
    if ", " in seed and "{" not in seed:
        yield from (seed.rsplit(", ", 1)[0], f"{seed}, %r3")


def with_other_words(seed):
    name, space, operands = seed.partition(" ")
    words = name.split(".")
    for i, word in enumerate(words):
        for other in TYPES if word in TYPES else [None] if i else []:
            changed = ".".join(filter(None, [*words[:i], other, *words[i + 1 :]]))
            yield changed + space + operands


def is_common(seed):
    return not re.match(
        r"mma|wmma|mbarrier|cp\.|createpolicy|setmaxnreg|multimem|\w+matrix|bar|fence|wgmma|bra",
        seed,
    )


def test_seeds_are_valid(judges):
    assert judges.compare(SEEDS) == (set(), set())


@pytest.mark.parametrize(
    ("mutate", "least"), [(with_other_operands, 0.9), (with_other_words, 0.85)]
)
def test_wrong_types_are_refused(judges, mutate, least):
    mutants = sorted({mutant for seed in SEEDS if is_common(seed) for mutant in mutate(seed)})
    missed, refused = judges.compare(mutants)
    assert len(refused) > 1000 and len(missed) <= (1 - least) * len(refused), sorted(missed)


@pytest.mark.parametrize(
    ("version", "target"),
    [("4.0", "sm_50"), ("5.0", "sm_60"), ("6.0", "sm_70"), ("6.3", "sm_75"), ("7.0", "sm_80"),
     ("7.4", "sm_86"), ("7.8", "sm_90"), ("8.0", "sm_90"), ("9.0", "sm_52"), ("9.0", "sm_61"),
     ("9.0", "sm_70"), ("9.0", "sm_75"), ("9.0", "sm_80"), ("9.0", "sm_89"), ("8.0", "sm_52")],
)  # fmt: skip
def test_newer_instructions_are_refused(judges, version, target):
    seeds = [seed for seed in PLAIN if "%q" not in seed]
    missed, refused = judges.compare(seeds, version=version, target=target)
    assert refused and not missed


def entry(body="", parameters="", directives=""):
    return f".visible .entry k({parameters}) {directives} {{ .reg .b32 %x; {body} ret; }}"


USE_SHARED = "st.volatile.shared.u8 [s], %x;"
CALL = ".func f(.reg .b32 %a) { ret; }"
MODULES = [
    *(module(f".const .b8 c[{size}];" + entry()) for size in (65536, 65537)),
    module(".const .b8 c[40000];" + entry(".const .b8 d[40000];")),
    *(
        module(f".shared .b8 s[{size}];" + entry(use), target=target)
        for size in (49152, 232449)
        for use in ("", USE_SHARED)
        for target in ("sm_90", "sm_90a")
    ),
    # For other targets the driver loads what ptxas refuses, as tests/conformance records.
    *(module(entry(f".shared .b8 s[{size}];")) for size in (232448, 232449)),
    *(
        module(entry(parameters=f".param .b8 p[{size}]"), version, target)
        for size in (4352, 4353, 32764, 32765)
        for version, target in (("8.0", "sm_80"), ("8.1", "sm_80"), ("8.1", "sm_60"))
    ),
    *(
        module(entry(directives=directives), target=target)
        for target in ("sm_80", "sm_90")
        for directives in (
            ".maxnreg 0", ".maxnreg 1000", ".maxntid 0", ".maxntid 2048", ".reqntid 1, 0",
            ".maxntid 32 .reqntid 32", ".minnctapersm 0", ".maxntid 32 .minnctapersm 100",
            ".reqnctapercluster 2", ".explicitcluster", ".reqnctapercluster 2 .maxclusterrank 2",
            ".blocksareclusters", ".reqntid 32 .reqnctapercluster 2 .blocksareclusters",
        )
    ),
    module(entry(".local .b8 large[600000]; .reg .b32 %many<100000>;")),
    *(module(entry(), version, "sm_90") for version in ("7.7", "7.8")),
    *(module(entry(), version, "sm_90a") for version in ("7.8", "8.0")),
    *(module(CALL + entry(f"call f, ({given});")) for given in ("%x", "%x, %x")),
    module(CALL + entry("call f;")),
    *(module(entry(body)) for body in ("frob.u32 %x;", "@%x ret;", "shfl.idx.b32 %x, %x, %x, %x;")),
]  # fmt: skip


def test_limits_and_directives_are_those_of_ptxas(judges):
    for text, verdict in zip(MODULES, judges.cuwhy(MODULES), strict=True):
        done = judges.ptxas(text)
        assert (verdict == "valid") == (done.returncode == 0), (text, verdict, done.stderr)


@pytest.mark.parametrize("target", ["sm_80", "sm_90", "sm_100"])
@pytest.mark.parametrize("last_size", [4, 5000])
def test_parameters_lie_where_ptxas_puts_them(judges, tmp_path, target, last_size):
    shapes = [(8, 8), (32, 32), (64, 64), (4, 4), (256, 256), (4, last_size)]
    parameters = ", ".join(
        f".param .align {align} .b8 p{i}[{size}]" for i, (align, size) in enumerate(shapes)
    )
    assert judges.ptxas(module(entry(parameters=parameters), target=target)).returncode == 0
    # Each parameter's record in the cubin's .nv.info has its ordinal and its offset.
    records = re.findall(
        rb"\x04[\x17\x45]\x0c\x00\0{4}(.{4})", (tmp_path / "judged.cubin").read_bytes(), re.S
    )
    expected = [
        f"p{i} {offset}"
        for i, offset in sorted({struct.unpack("<HH", record) for record in records})
    ]
    assert (
        run_process([STAGES, "layout", tmp_path / "judged.ptx"]).stdout.splitlines()[1:] == expected
    )
