"""`pytest --cuwhy`: a finding fails the test that caused it."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from cuwhy import CuwhyError

if TYPE_CHECKING:
    from cuwhy.session import Finding

_MARKER = "cuwhy_expect"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("cuwhy")
    group.addoption("--cuwhy", action="store_true", help="fail tests in which cuwhy finds an error")
    group.addoption(
        "--cuwhy-options",
        default="",
        metavar="OPTIONS",
        help="options of `cuwhy run`, as in --cuwhy-options='--device t4 --strict'",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may import a CUDA package, so cuwhy starts before the first is read."""
    _start(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{_MARKER}(kind, match=None): with --cuwhy, the test must cause this finding"
    )
    _start(config, config.option)


def _start(config: pytest.Config, options: Any) -> None:
    if options.cuwhy and not config.pluginmanager.has_plugin("cuwhy-checker"):
        try:
            checker = _Checker(shlex.split(options.cuwhy_options))
        except CuwhyError as error:
            raise pytest.UsageError(str(error)) from None
        config.pluginmanager.register(checker, "cuwhy-checker")


def _is_expected(finding: Finding, kind: str, match: str | None = None) -> bool:
    return finding.kind == kind and bool(re.search(match or "", finding.text))


class _Checker:
    def __init__(self, options: list[str]) -> None:
        from cuwhy import session

        # Each xdist worker needs a collector of its own, or it would take the others' findings.
        is_worker = "PYTEST_XDIST_WORKER" in os.environ
        job = ["--job", os.environ["PYTEST_XDIST_TESTRUNUID"]] if is_worker else []
        self._link = (
            session.Session(is_own=False)
            if session.is_running() and not is_worker
            else session.start(["--quiet", *job, *options])
        )
        self._is_strict = "--strict" in options
        self._of_this_test: list[Finding] = []
        self._outside_tests: list[Finding] = []
        self._workers_lines: list[str] = []
        self._lines: list[str] = []
        self._fails_run = False
        self._calls = 0

    def _is_failure(self, finding: Finding) -> bool:
        return self._is_strict or finding.severity == "error"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self) -> None:
        self._of_this_test = []
        self._outside_tests += self._link.take().findings

    # Innermost of the wrappers, so that xfail sees the failure.
    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        news = self._link.take(failed=call.excinfo is not None)
        self._of_this_test += news.findings
        if texts := [*news.lines, *(finding.text for finding in news.findings)]:
            item.add_report_section(call.when, "cuwhy", "\n".join(texts))
        skipped = call.excinfo is not None and call.excinfo.errisinstance(pytest.skip.Exception)
        complaints = self._judge(item, news.findings, has_run=call.when == "call" and not skipped)
        if complaints and (call.excinfo is None or skipped):
            call.excinfo = pytest.CallInfo.from_call(
                lambda: pytest.fail("\n".join(complaints), pytrace=False), call.when
            ).excinfo
        yield

    def _judge(self, item: pytest.Item, findings: list[Finding], *, has_run: bool) -> list[str]:
        """Why this phase of the test fails, if it does."""
        marks = list(item.iter_markers(_MARKER))
        complaints = [f"{_MARKER} needs a kind of finding" for mark in marks if not mark.args]
        marks = [mark for mark in marks if mark.args]
        for finding in findings:
            if not any(_is_expected(finding, *mark.args, **mark.kwargs) for mark in marks):
                title = finding.text.partition("\n")[0]
                if self._is_failure(finding):
                    complaints.append(title)
                else:
                    self._lines.append(f"{item.nodeid}: {finding.text}")
        for mark in marks if has_run else ():
            if not any(
                _is_expected(each, *mark.args, **mark.kwargs) for each in self._of_this_test
            ):
                wanted = " matching ".join(map(repr, (*mark.args, *mark.kwargs.values())))
                complaints.append(f"cuwhy raised no finding of kind {wanted}")
        return complaints

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        lines, fails_run, calls = getattr(node, "workeroutput", {}).get("cuwhy", ((), False, 0))
        self._calls += calls
        self._workers_lines += [f"[{node.gateway.id}] {line}" for line in lines]
        self._fails_run |= fails_run

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._outside_tests += self._link.take().findings
        self._lines += [f"outside any test: {finding.text}" for finding in self._outside_tests]
        self._fails_run |= any(map(self._is_failure, self._outside_tests))
        if self._link.is_own:
            self._finish_report(int(session.exitstatus))
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["cuwhy"] = (self._lines, self._fails_run, self._calls)
        elif self._link.is_own and self._is_strict and not self._calls:
            self._fails_run = True  # One idle worker is no failure, but a whole idle run is.
        if self._fails_run and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _finish_report(self, status: int) -> None:
        ending = self._link.finish(status, may_be_idle=bool(self._workers_lines))
        self._calls += ending.calls
        self._fails_run |= self._is_strict and ending.gaps > 0
        self._fails_run |= ending.failures > 0
        if ending.failures or not self._workers_lines:
            self._lines.append(ending.summary)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if lines := self._lines + self._workers_lines:
            terminalreporter.section("cuwhy")
            for line in lines:
                terminalreporter.write_line(line)
