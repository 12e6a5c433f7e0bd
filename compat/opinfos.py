"""Runs PyTorch's OpInfos, from the installed package, on the virtual GPU.

Each must run with no finding and agree with the CPU. For the commonest, the results' dtypes and
strides, and the refusals, must match a card's. With --record it runs those without cuwhy, and
writes down what the card does.
"""

import argparse
import collections
import importlib.util
import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
RECORDING = HERE / "baselines" / "opinfos.tsv"
COMMONEST = 200
LEAST_SHARE = 0.98
SHARD_SIZE = 60
SIZED_BY_DATA = re.compile(r"nonzero|argwhere|unique\w*|masked_select|bincount|.*one_hot")


def all_names() -> list[str]:
    return [row["name"] for row in work(["list"], [], under_cuwhy=False)]


def commonest(names: list[str]) -> list[str]:
    """By how often the models of transformers and torchvision call a function of that name."""
    calls: collections.Counter[str] = collections.Counter()
    for package in ("transformers", "torchvision"):
        spec = importlib.util.find_spec(package)
        assert spec and spec.origin, f"{package} is not installed"
        for file in Path(spec.origin).parent.glob("models/**/*.py"):
            calls.update(re.findall(r"\.(\w+)\(", file.read_text().lower()))

    def count(name: str) -> int:
        function = name.partition(":")[0].removeprefix("nn.functional.")
        spellings = {function, function.replace("_", "")}  # F.layer_norm is also nn.LayerNorm.
        return sum(calls[each] for each in spellings)

    return sorted(sorted(names), key=count, reverse=True)[:COMMONEST]


def work(words: list[str], names: list[str], *, under_cuwhy: bool) -> list[dict]:
    """A worker leaves at the first OpInfo that ends its context, so the rest get a new one."""
    rows: list[dict] = []
    while True:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "rows")
            command = [sys.executable, str(HERE / "opinfo_worker.py"), str(out), *words, *names]
            if under_cuwhy:
                command = ["cuwhy", "run", "--device", "h200", "--check", "all", *command]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            new = (
                [json.loads(line) for line in out.read_text().splitlines()] if out.exists() else []
            )
        rows += new
        names = names[len(new) :]
        if names and not (new and new[-1].get("ended_context")):
            rows.append({"name": names.pop(0), "crash": done.stderr[-2000:]})
        if not names:
            return rows


def in_shards(word: str, names: list[str], jobs: int, *, under_cuwhy: bool) -> list[dict]:
    count = max(jobs, len(names) // SHARD_SIZE)
    shards = filter(None, (names[i::count] for i in range(count)))
    with ThreadPoolExecutor(jobs) as pool:
        parts = pool.map(lambda shard: work([word], shard, under_cuwhy=under_cuwhy), shards)
    return sorted((row for part in parts for row in part), key=lambda row: row["name"])


def record(names: list[str], jobs: int) -> None:
    rows = in_shards("describe", commonest(names), jobs, under_cuwhy=False)
    lines = [
        f"{row['name']}\t{question}\t{answer}\n"
        for row in rows
        for question, answer in row.get("answers", {"crash": "yes"}).items()
    ]
    RECORDING.write_text("".join(lines))


def agrees(name: str, question: str, card: str, ours: str) -> bool:
    """Samples may come in any order. Random inputs differ from a card's, and so may a shape."""
    if not question.startswith("layouts"):
        return card == ours
    digits = 2 if SIZED_BY_DATA.fullmatch(name) else None
    return sorted(each[:digits] for each in card.split()) == sorted(
        each[:digits] for each in ours.split()
    )


def compare_with_card(only: str, jobs: int) -> bool:
    card: dict[str, dict[str, str]] = collections.defaultdict(dict)
    for line in RECORDING.read_text().splitlines():
        name, question, answer = line.split("\t")
        if re.search(only, name):
            card[name][question] = answer
    different = set()
    for row in in_shards("describe", list(card), jobs, under_cuwhy=True):
        for question, answer in card[row["name"]].items():
            ours = row.get("answers", {}).get(question, row.get("crash", "nothing"))
            if not agrees(row["name"], question, answer, ours):
                different.add(row["name"])
                print(f"{row['name']}, {question}:\n  card: {answer}\n  ours: {ours}")
    print(f"{len(card) - len(different)} of {len(card)} OpInfos match the card's recording")
    return not different


def compare_with_cpu(names: list[str], jobs: int) -> bool:
    totals: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    crashes = 0
    for row in in_shards("check", names, jobs, under_cuwhy=True):
        if "crash" in row:
            crashes += 1
            print(f"{row['name']} crashed: {row['crash']}")
        for dtype, (outcome, detail) in row.get("outcomes", {}).items():
            totals[dtype][outcome] += 1
            if detail:
                print(f"{row['name']}, {dtype}: {outcome}: {detail}")
    is_good = not crashes
    for dtype, counts in sorted(totals.items()):
        ran = counts.total() - counts["fails"]
        print(f"{dtype}: {ran} of {counts.total()} run with no finding; {dict(counts)}")
        is_good &= ran >= LEAST_SHARE * counts.total() and not counts["differs"]
    return is_good


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--only", default="", help="a regular expression over OpInfos' names")
    parser.add_argument("--against", choices=["cpu", "card"], help="by default, both")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    names = [name for name in all_names() if re.search(options.only, name)]
    if options.record:
        record(names, options.jobs)
        return 0
    is_good = options.against == "card" or compare_with_cpu(names, options.jobs)
    is_good &= options.against == "cpu" or compare_with_card(options.only, options.jobs)
    return 0 if is_good else 1


if __name__ == "__main__":
    sys.exit(main())
