"""One-line mistakes, as rules that are applied wherever they match."""

import random
import re
from pathlib import Path
from typing import NamedTuple

# A kind, whether it is for the kernel's lines or the host's, a pattern and its replacement.
KERNEL, HOST = "kernel", "host"
RULES = [
    ("index", KERNEL, r"(?<=Idx\.x \* )(cuda\.)?blockDim", r"\1gridDim"),
    ("index", KERNEL, r"(?<=\+ )threadIdx\.y", "threadIdx.x"),
    ("index", KERNEL, r"blockIdx\.y", "blockIdx.x"),
    ("index", KERNEL, r"\* width\b", "* (width + 1)"),
    ("index", KERNEL, r"(?<=\w\[)([a-z]+)(?=[\],])", r"\1 + 1"),
    ("index", KERNEL, r"(?<=\w\[)([a-z]+)(?=[\],])", r"\1 - 1"),
    ("index", KERNEL, r"\[(\w+) - (\w+)\]", r"[\1 + \2]"),
    ("index", KERNEL, r"\[(\w), (\w)\]", r"[\2, \1]"),
    ("guard", KERNEL, r" < ", " <= "),
    ("guard", KERNEL, r" >= ", " > "),
    ("guard", KERNEL, r"(?<=[xyi]) > 0", " >= 0"),
    ("guard", KERNEL, r" && ", " || "),
    ("guard", KERNEL, r" \|\| ", " && "),
    ("guard", KERNEL, r" and ", " or "),
    ("barrier", KERNEL, r"__syncthreads\(\);", ";"),
    ("barrier", KERNEL, r"cuda\.syncthreads\(\)", "pass"),
    ("barrier", KERNEL, r"(__syncthreads\(\);)", r"if (threadIdx.x < 4) \1"),
    ("barrier", KERNEL, r"(?<=  )atomicAdd\(&(.*?\]), (.*)\);", r"\1 += \2;"),
    ("size", KERNEL, r"(?<=__shared__ )(\w+ \w+)\[(\d+)\]", r"\1[\2 - 1]"),
    ("size", KERNEL, r"(?<=shared\.array\()(\d+)", r"\1 // 2"),
    ("size", HOST, r"(empty|device_array|zeros)\((\(?\w+)", r"\1(\2 - 1"),
    ("size", HOST, r"(?<=cp\.asarray\()([a-z]+),", r"\1[:-1],"),
    ("size", HOST, r"(shared_mem=\w+) \* 4", r"\1"),
    ("size", HOST, r"np\.int32\((\w)\)", r"np.int32(\1 + 1)"),
    ("type", HOST, r"(?<=, )np\.float32\)", "np.float64)"),
    ("type", HOST, r"(?<=, )np\.(int32|uint8)\)", "np.int64)"),
    ("type", HOST, r"np\.int32\((\w)\)", r"np.float32(\1)"),
    ("type", HOST, r"np\.float32\((\d)\)", r"\1.0"),
    ("type", KERNEL, r"float \*", "double *"),
    ("launch shape", HOST, r"\((\w) \+ \d+\) //", r"\1 //"),
    ("launch shape", HOST, r"(?<=\), \()(\d+)(?=,)", r"2 * \1"),
    ("launch shape", HOST, r"(?<=\), \()(\d+)(?=,)", r"\1 // 2"),
    ("launch shape", HOST, r"(?<=\w[(\[]\()(\(.*?// \d+), (\(.*?// \d+)(?=\))", r"\2, \1"),
]
KINDS = list(dict.fromkeys(kind for kind, *_ in RULES))
# For each kind in each program, so that no one rule or program decides the figure.
MOST_OF_A_KIND = 3


class Mutant(NamedTuple):
    program: str
    kind: str
    line: int
    changed: str
    text: str


def _parts(lines: list[str]) -> list[str | None]:
    """Whose each line is. The last is the program's own test of its result."""
    start = next(i for i, line in enumerate(lines) if line.startswith(("SOURCE", "def ")))
    end = next(i for i, line in enumerate(lines) if i > start and re.match(r"\w+(, \w+)* = ", line))
    return [
        None if i < start or line.startswith("assert") else KERNEL if i < end else HOST
        for i, line in enumerate(lines)
    ]


def mutants_of(path: Path) -> list[Mutant]:
    lines = path.read_text().splitlines()
    found: dict[str, list[Mutant]] = {kind: [] for kind in KINDS}
    for index, (line, part) in enumerate(zip(lines, _parts(lines), strict=True)):
        for kind, where, pattern, replacement in RULES:
            for match in re.finditer(pattern, line) if part == where else ():
                changed = line[: match.start()] + match.expand(replacement) + line[match.end() :]
                text = "\n".join([*lines[:index], changed, *lines[index + 1 :], ""])
                found[kind].append(Mutant(path.stem, kind, index + 1, changed.strip(), text))
    draw = random.Random(path.stem)
    return [
        mutant
        for some in found.values()
        for mutant in draw.sample(some, min(len(some), MOST_OF_A_KIND))
    ]
