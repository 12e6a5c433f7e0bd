"""Rules hide what they name and no more, and generated ones name as little as they can."""

import pytest
from harness import FAILED, FOUND_ERRORS
from wire import finding, place, sender


@pytest.mark.parametrize(
    ("pattern", "hides"),
    [("./sub/a.py", True), ("{}/sub/*", True), ("./a.py", False), ("/sub/a.py", False)],
)
def test_a_rule_may_spell_a_path_in_full(cuwhy, tmp_path, pattern, hides):
    (tmp_path / "rules").write_text(f"* file={pattern.format(tmp_path)}")
    program = sender(finding(places=[place("access", (tmp_path / "sub/a.py", 7))]))
    result = cuwhy.run(*program, options=["--suppress", "rules"], cwd=tmp_path)
    assert result.report["suppressed"] == hides


def test_suppressions_are_generated_then_hide_and_count(cuwhy, tmp_path):
    rules = tmp_path / "known.txt"
    rules.write_text("leak  # kept\n")
    known = finding(kernel="scale<float*, 3>", places=[place("access", ("my app [1].py", 7))])
    for _ in range(2):
        cuwhy.run(*sender(known), options=["--generate-suppressions", rules])
    assert rules.read_text().startswith("leak  # kept\n")
    assert rules.read_text().count("out-of-bounds") == 1

    result = cuwhy.run(*sender(known, known), options=["--suppress", rules, "--halt"])
    assert (result.status, result.findings, result.report["suppressed"]) == (0, [], 1)
    assert "1 suppressed" in result.stderr
    other = known | {"kernel": "scale<float**, 3>"}
    assert cuwhy.run(*sender(other), options=["--suppress", rules]).status == FOUND_ERRORS


def test_a_mistake_in_suppressions_has_its_line(cuwhy, tmp_path):
    (tmp_path / "rules").write_bytes(b"\xef\xbb\xbfLEAK\r\n\r\ndata-rase\r\n")
    done = cuwhy.command("run", "--suppress", "rules", "echo", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (FAILED, "")
    assert "rules:3: 'data-rase' is not a kind of finding; did you mean 'data-race'?" in done.stderr


@pytest.mark.parametrize("flags", [["-g"], [], ["-s"]], ids=["lines", "symbols", "stripped"])
def test_a_generated_rule_does_not_hide_a_new_fault_of_its_kind(cuwhy, cc, tmp_path, flags):
    program, rules = cc("command/process.c", *flags, debug=False), tmp_path / "rules"
    cuwhy.run(program, "once", options=["--generate-suppressions", rules])
    version, _, rule = rules.read_text().splitlines()
    assert version == "version 2" and " function=" in rule
    cuwhy.run(program, "once", options=["--strict", "--suppress", rules]).assert_silent()
    result = cuwhy.run(program, "two", options=["--suppress", rules])
    assert (result.kinds, result.report["suppressed"]) == (["invalid-free"], 1)


def test_a_finding_with_no_place_gets_a_rule_of_its_own(cuwhy, tmp_path):
    known, new = (finding("environment", places=[], title=title) for title in ["known", "new"])
    cuwhy.run(*sender(known), options=["--generate-suppressions", tmp_path / "rules"])
    result = cuwhy.run(*sender(known, new), options=["--suppress", tmp_path / "rules"])
    assert [found["title"] for found in result.findings] == ["new"]


def test_faults_that_are_told_as_one_each_need_a_rule(cuwhy, tmp_path):
    both = sender(finding(kernel="first"), finding(kernel="second"))
    (tmp_path / "one").write_text("* kernel=first\n")
    result = cuwhy.run(*both, options=["--suppress", "one"], cwd=tmp_path)
    assert [found["kernel"] for found in result.findings] == ["second"]

    cuwhy.command("run", "--json", "saved.json", *both, cwd=tmp_path)
    options = ["--suppress", "one", "--generate-suppressions", "all"]
    assert len(cuwhy.reporting("report", *options, "saved.json", cwd=tmp_path).findings) == 1
    assert cuwhy.run(*both, options=["--suppress", "all"], cwd=tmp_path).findings == []
    assert cuwhy.reporting("report", "--suppress", "all", "saved.json", cwd=tmp_path).status == 0


def at(file, kernel="scale", function="scale"):
    """A finding whose title is its file, kernel and function."""
    title = f"{file} {kernel} {function}"
    places = [place("access", (file, 7, function))]
    return finding(kernel=kernel, key=str(abs(hash(title))), title=title, places=places)


def shown(cuwhy, folder, rules, findings):
    result = cuwhy.run(*sender(*findings), options=["--suppress", rules], cwd=folder)
    return [found["title"] for found in result.findings]


def test_a_generated_rule_hides_no_namesake(cuwhy, tmp_path):
    known = [at(tmp_path / "util.py"), at("host.c", kernel=None)]
    new = [
        at(tmp_path / "lib/util.py"),
        at("/elsewhere/util.py"),
        at("../util.py"),
        at("Util.py"),
        at("util.py", kernel="Scale"),
        at("util.py", function="Scale"),
        at("host.c"),
    ]
    cuwhy.run(*sender(*known), options=["--generate-suppressions", "rules"], cwd=tmp_path)
    assert shown(cuwhy, tmp_path, "rules", known + new) == [each["title"] for each in new]


@pytest.mark.parametrize("has_git", [True, False])
def test_generated_rules_work_in_another_checkout(cuwhy, tmp_path, has_git):
    outside = tmp_path / "tools/c.cu" if has_git else "/opt/tools/c.cu"

    def check_out(root, packages):
        for folder in ["build", "src", *[".git"] * has_git]:
            (root / folder).mkdir(parents=True)
        (root / "src/linked.cu").touch()
        link = root.with_name("link")
        link.symlink_to(root)
        files = [root / "src/a.cu", root / "build/../src/b.cu", link / "src/linked.cu", outside]
        return [at(file) for file in [*files, root / "build/made.cu", f"{packages}/pkg/d.py"]]

    first, second, rules = tmp_path / "first", tmp_path / "deeper/second", tmp_path / "rules"
    known = check_out(first, first / "build/venv/site-packages")
    cuwhy.run(*sender(*known), options=["--generate-suppressions", rules], cwd=first / "build")
    assert shown(cuwhy, first / "build", rules, known) == []
    known = check_out(second, "/somewhere/dist-packages")
    new = [at(second / "build/src/a.cu"), at(second / "pkg/d.py"), at(first / "src/a.cu")]
    assert shown(cuwhy, second / "build", rules, known + new) == [each["title"] for each in new]


def test_older_rules_keep_their_meaning_beside_generated_ones(cuwhy, tmp_path):
    (tmp_path / "rules").write_text("version 1\n* kernel=SCALE file=util.py\n")
    cuwhy.run(*sender(at("new.py")), options=["--generate-suppressions", "rules"], cwd=tmp_path)
    assert shown(cuwhy, tmp_path, "rules", [at("lib/Util.py"), at("new.py")]) == []
