"""Help, mistakes on the command line, the man page and completion."""

import os
import re

import pexpect
import pytest
from harness import FAILED, ROOT, run_process


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("run --devcie t4 echo", "did you mean '--device'"),
        ("run -json x echo", "did you mean '--json'"),
        ("run --timeout 3 echo", "did you mean '--kernel-timeout'"),
        ("run --device h2000 echo", "did you mean 'h200'"),
        ("run --check api,,race echo", "neither all nor a list"),
        ("run --device-count 0 echo", "from 1 to 16"),
        ("run --kernel-timeout nan echo", "not a number of seconds"),
        ("run --kernel ( echo", "not a regular expression"),
        ("run --json --strict echo", "--json needs a value"),
        ("run --strict=1 echo", "takes no value"),
        ("run --json /missing/x.json echo", "cannot write /missing/x.json"),
        ("run --html /tmp echo", "Is a directory"),
        ("run --dump /dev/null echo", "cannot write in /dev/null"),
        ("run", "needs [--] PROGRAM"),
        ("rnu echo", "did you mean 'run'"),
        ("python app.py", "use 'cuwhy run python ...'"),
        ("devices t4", "does not expect 't4'"),
    ],
)
def test_a_mistake_is_explained_and_nothing_runs(cuwhy, arguments, complaint):
    done = cuwhy.command(*arguments.split())
    assert (done.returncode, done.stdout) == (FAILED, "")
    assert complaint in done.stderr


def test_options_after_the_program_are_its_own(cuwhy):
    assert cuwhy.command("run", "--device=T4", "echo", "--json", "-h").stdout == "--json -h\n"


def test_a_variable_gives_a_default_and_is_checked(cuwhy):
    assert "Tesla T4" in cuwhy.command("run", "true", env={"CUWHY_DEVICE": "t4"}).stderr
    done = cuwhy.command("run", "true", env={"CUWHY_THREADS": "many"})
    assert done.returncode == FAILED
    assert "CUWHY_THREADS: 'many'" in done.stderr


def test_devices_says_where_each_profile_came_from(cuwhy):
    listing = cuwhy.command("devices").stdout
    assert re.search(r"^h200 .* recorded", listing, re.M)
    for name in ["b200", "a100", "t4", "rtx5090", "rtx4090", "rtx3060", "gtx950m"]:
        assert re.search(rf"^{name} .* published", listing, re.M)
    assert re.search(r"^gt610 .* 65535 ", listing, re.M)


@pytest.mark.desktop
def test_every_flag_is_in_the_help_the_man_page_and_the_manual(cuwhy):
    usage = cuwhy.command("run", "--help").stdout
    assert "Examples:" in usage
    flags = re.findall(r"^  (--[a-z-]+)", usage, re.M)
    assert "--sarif" in flags
    source = cuwhy.executable.parent.parent / "share/man/man1/cuwhy.1"
    page = run_process(["groff", "-man", "-ww", "-Tascii", "-P-cbou", source])
    assert page.stderr == ""
    manual = (ROOT / "docs/usage.md").read_text()
    assert [flag for flag in flags if flag not in page.stdout or f"`{flag}" not in manual] == []


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("ru", "run"), ("run --sa", "--sarif"), ("run --device rtx", "rtx5090 rtx4090 rtx3060")],
)
def test_bash_completes(cuwhy, typed, offered):
    script = cuwhy.command("completion", "bash").stdout
    script += f"COMP_WORDS=(cuwhy {typed}); COMP_CWORD={len(typed.split())}; "
    script += '_cuwhy; echo "${COMPREPLY[@]}"'
    assert run_process(["bash", "-c", script]).stdout == offered + "\n"


@pytest.mark.desktop
def test_zsh_completes(cuwhy):
    folder = cuwhy.executable.parent.parent / "share/zsh/site-functions"
    shell = pexpect.spawn(
        "zsh", ["-f"], encoding="utf-8", timeout=60, env={"TERM": "xterm", "PATH": os.defpath}
    )
    shell.sendline(f"fpath=({folder} $fpath); autoload compinit; compinit -uD; echo re''ady")
    shell.expect("ready")
    for typed, completed in [("cuwhy ru", "un"), ("--sar", "if"), ("x --device=gt6", "10")]:
        shell.send(typed + "\t")
        shell.expect(completed)
    shell.close(force=True)
