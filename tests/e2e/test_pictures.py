"""The pictures of the HTML report, and how a real browser lays the page out."""

import html
import json
import re

import pytest
from harness import run_process
from wire import finding, place, sender

LONG = "total = " + " + ".join(f"a_rather_long_name[{n}]" for n in range(20))
# Lists, for each frame, the elements that cut off their content or reach past the frame's edge.
MEASURE = """<script>onload = () => document.title = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page, clientWidth: width}) =>
    [...page.querySelectorAll("body, body *:not(section > * *, section > *)")]
      .filter(box => box.scrollWidth > box.clientWidth + 1 && box.clientWidth
                     && !box.ownerSVGElement
                     || box.getBoundingClientRect().right > width)
      .map(box => box.tagName + "." + box.className)))</script>"""


def marks(found):
    return [(mark["role"], mark["text"].split("\n")) for mark in found["picture"]["marks"]]


@pytest.mark.virtual
def test_races_and_a_full_card_have_pictures(cuwhy, nvcc, tmp_path):
    program = nvcc("host/pictures.cu", "-arch=sm_75")
    result = cuwhy.run(program, device="t4", options=["--html", tmp_path / "page.html"])
    (_, first), (_, second), order = marks(result.assert_finding("data-race", alone=False))
    assert re.fullmatch(r"thread \d+ .*\nreads tile\[\d+\]\npictures.cu:7", "\n".join(first))
    assert second[1:] == ["writes it", "pictures.cu:6"]
    assert order == ("order", ["no barrier between them"])
    (_, first), (_, second), _ = marks(result.assert_finding("stream-race", alone=False))
    assert first[1] == second[1] == "clear writes" and first[0] != second[0]
    held, _, wanted = marks(result.assert_finding("out-of-memory", alone=False))[-3:]
    assert wanted == ("wanted", ["asked for", "9 GiB"]) and held[0] == "held"
    page = (tmp_path / "page.html").read_text()
    assert (page.count('class="race"'), page.count('class="holders"')) == (2, 1)
    cuwhy.run(program, "fixed", device="t4").assert_silent()


@pytest.mark.desktop
def test_nothing_is_clipped_in_a_narrow_or_a_wide_window(cuwhy, tmp_path):
    (source := tmp_path / f"{'long_' * 20}.py").write_text(f"{LONG}\n")
    word = "<b>" + "x" * 150
    roles = ["access", "access", "order", "held", "wanted"]
    picture = {
        "grid": [4, 1, 1],
        "block": [256, 1, 1],
        "array": word,
        "hole": {"rows": 2, "columns": 64, "cells_across": 64, "cells": "#+.#" * 32},
        "marks": [{"role": role, "text": f"{word}\n2 GiB", "bytes": 7} for role in roles],
    }
    places, trail = [place("access", (source, 1))], [{"text": word, "place": 0}]
    sent = finding(title=word, notes=["how:", word], places=places, picture=picture, trail=trail)
    plain = finding(title="threads", places=places, picture=picture | {"marks": []}, key="plain")
    cuwhy.run(*sender(sent, plain), options=["--html", tmp_path / "page.html"])
    page = (tmp_path / "page.html").read_text()
    for figure in ["trail", "race", "holders", "hole", "picture"]:
        assert f'class="{figure}"' in page
    assert page.count('class="unwritten"') == 2 * 32 and "<b>x" not in page and LONG in page

    frames = [f'<iframe width={n} srcdoc="{html.escape(page)}"></iframe>' for n in (340, 1400)]
    (tmp_path / "frames.html").write_text("".join([MEASURE, *frames]))
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path}/profile"]
    shown = run_process(["chromium", *flags, "--dump-dom", (tmp_path / "frames.html").as_uri()])
    assert json.loads(re.search("<title>(.*?)</title>", shown.stdout)[1]) == [[], []]
