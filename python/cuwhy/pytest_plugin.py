"""`pytest --cuwhy`: a finding fails the test that caused it, and always the run."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any

import pytest

from cuwhy import CuwhyError
from cuwhy.verdicts import Verdict, Verdicts

if TYPE_CHECKING:
    from cuwhy.session import Finding, Session

_MARKER = "cuwhy_expect"
_HARMLESS_STATUSES = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
# Names the collector that this plugin started, as opposed to one of `cuwhy run`.
_OWN_COLLECTOR = "CUWHY_PYTEST_COLLECTOR"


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
        except (CuwhyError, ValueError) as error:
            raise pytest.UsageError(str(error)) from None
        config.add_cleanup(checker.verdicts.close)
        config.pluginmanager.register(checker, "cuwhy-checker")


def _is_expected(finding: Finding, kind: str, match: str | None = None) -> bool:
    return finding.kind == kind and bool(re.search(match or "", finding.text))


def _is_marked(finding: Finding, marks: list[pytest.Mark]) -> bool:
    return any(mark.args and _is_expected(finding, *mark.args, **mark.kwargs) for mark in marks)


def _unmet(marks: list[pytest.Mark], findings: list[Finding]) -> list[str]:
    """A complaint for each mark that no finding fits."""
    complaints = []
    for mark in marks:
        if not mark.args:
            complaints.append(f"{_MARKER} needs a kind of finding")
        elif not any(_is_marked(finding, [mark]) for finding in findings):
            wanted = " matching ".join(map(repr, (*mark.args, *mark.kwargs.values())))
            complaints.append(f"cuwhy raised no finding of kind {wanted}")
    return complaints


def _connect(options: list[str]) -> Session:
    """Under `cuwhy run` all share its report. Otherwise each xdist worker has its own."""
    from cuwhy import session

    job = os.environ.get("PYTEST_XDIST_TESTRUNUID")
    if session.is_running():
        link = session.Session(is_own=False)
        if not job or link.folder != os.environ.get(_OWN_COLLECTOR):
            return link
    link = session.start(["--quiet", *(["--job", job] if job else []), *options])
    os.environ[_OWN_COLLECTOR] = link.folder
    return link


def _end_phase(call: pytest.CallInfo[None], outcome: Callable[[], None]) -> None:
    """Have a phase of a test end as if it had called `outcome`."""
    call.excinfo = pytest.CallInfo.from_call(outcome, call.when).excinfo


def _skip(reason: str) -> None:
    raise pytest.skip.Exception(reason, _use_item_location=True)


class _Checker:
    def __init__(self, options: list[str]) -> None:
        self._link = _connect(options)
        self.verdicts = Verdicts(is_worker="PYTEST_XDIST_TESTRUNUID" in os.environ)
        # Under `cuwhy run`, the command itself sees the process's end and gives the status.
        guard_file = self.verdicts.path if self.verdicts.is_borrowed else None
        earlier = self._link.take(guard=self._link.is_own, guard_file=guard_file)
        self._is_strict = earlier.is_strict or "--strict" in options
        self._of_this_test: list[Finding] = []
        self._outside_tests = earlier.findings
        # pytest raises a shared fixture's exception again for each test that uses it.
        self._unsupported_fixtures: list[tuple[BaseException, str]] = []
        self._failed_tests: set[str] = set()
        self._workers_lines: list[str] = []
        self._lines: list[str] = []
        self._fails_run = False
        self._calls = 0
        self._annotations: list[str] = []
        self._is_in_test = False  # While it is, a report is a subtest's.
        self._subtest_output = ""
        self._ended_context: str | None = None  # What to tell a test that fails after that.

    def _is_failure(self, finding: Finding) -> bool:
        return self._is_strict or finding.severity == "error" or finding.kind == "internal-error"

    def _fails_any_outcome(self, finding: Finding) -> bool:
        """A failed call is an error only if its test fails, which xfail or a rerun may excuse."""
        severity = finding.severity_if_passed
        return severity is not None and self._is_failure(finding._replace(severity=severity))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        self._of_this_test = []
        self._outside_tests += self._link.take().findings
        if not self._link.has_failed_context():
            self._ended_context = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        self._is_in_test = True
        yield
        self._is_in_test = False

    @pytest.hookimpl(hookwrapper=True, specname="pytest_runtest_makereport")
    def pytest_finish_report(self) -> Generator[None, Any, None]:
        """A section that is added to the item would show under each later subtest too."""
        earlier_fault = self._ended_context
        report = (yield).get_result()
        if self._subtest_output:
            report.sections.append(("Captured cuwhy call", self._subtest_output))
            self._subtest_output = ""
        if earlier_fault and report.failed and self._link.has_failed_context():
            if hasattr(report.longrepr, "addsection"):
                report.longrepr.addsection("cuwhy", earlier_fault)
            else:
                report.sections.append(("cuwhy", earlier_fault))

    def _note_context(self, item: pytest.Item) -> None:
        if not self._ended_context and self._link.has_failed_context():
            errors = [each for each in self._of_this_test if each.severity == "error"]
            cause = f" ({errors[-1].title})" if errors else ""
            self._ended_context = (
                f"{item.nodeid} had left CUDA unusable{cause}. Every later CUDA call of this "
                "process fails, so mend that test first."
            )

    # This runs after unittest's failures are known, and before the report is made from `call`.
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        skipped = call.excinfo is not None and call.excinfo.errisinstance(pytest.skip.Exception)
        failed = call.excinfo is not None and not skipped
        news = self._link.take(failed=failed)
        self._of_this_test += news.findings
        self._note_context(item)
        if self._is_in_test:
            self._subtest_output = "\n".join(news.texts())
        elif texts := news.texts():
            item.add_report_section(call.when, "cuwhy", "\n".join(texts))
        marks = list(item.iter_markers(_MARKER))
        unexpected = [each for each in news.findings if not _is_marked(each, marks)]
        self._annotations += [each.annotation for each in unexpected]
        self._lines += [
            f"{item.nodeid}: {each.text}" for each in unexpected if not self._is_failure(each)
        ]
        complaints = [each.text.partition("\n")[0] for each in unexpected if self._is_failure(each)]
        gaps = [f"cuwhy did not check: {gap}" for gap in news.gave_up if self._is_strict]
        complaints += gaps
        for text in [each.text for each in unexpected if self._fails_any_outcome(each)] + gaps:
            self._fails_run = True
            self.verdicts.add(Verdict(text, fails=True, test=item.nodeid))
        may_skip = not (self._is_strict or complaints or skipped)
        if may_skip and (lack := self._find_lack(call, unexpected)):
            _end_phase(call, lambda: _skip(f"cuwhy: {lack}"))
            return
        if call.when == "call" and not (skipped or self._is_in_test):
            complaints += _unmet(marks, self._of_this_test)
        if complaints and not failed:
            _end_phase(call, lambda: pytest.fail("\n".join(complaints), pytrace=False))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._failed_tests.add(report.nodeid)

    def _find_lack(self, call: pytest.CallInfo[None], findings: list[Finding]) -> str | None:
        """What cuwhy does not support, if that kept this phase of a test from doing its work."""
        lack = next((each.title for each in findings if each.stops_program), None)
        if call.when == "call":
            return lack
        if call.when != "setup" or call.excinfo is None:
            return None
        error = call.excinfo.value
        if lack:
            self._unsupported_fixtures.append((error, lack))
        return next((lack for known, lack in self._unsupported_fixtures if known is error), None)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        self.verdicts.lend_to_workers()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        output = getattr(node, "workeroutput", {})
        lines, fails_run, calls = output.get("cuwhy", ((), False, 0))
        self._annotations += output.get("cuwhy_annotations", ())
        self._calls += calls
        self._workers_lines += [f"[{node.gateway.id}] {line}" for line in lines]
        self._fails_run |= fails_run

    # Earlier hooks tear down the fixtures of a session that was cut short, and end xdist's workers.
    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._outside_tests += self._link.take().findings
        self._lines += [f"outside any test: {finding.text}" for finding in self._outside_tests]
        self._annotations += [finding.annotation for finding in self._outside_tests]
        self._fails_run |= any(map(self._is_failure, self._outside_tests))
        for verdict in self.verdicts.read():
            self._heed(verdict)
        if self._link.is_own:
            self._finish_report(int(session.exitstatus))
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["cuwhy"] = (self._lines, self._fails_run, self._calls)
            session.config.workeroutput["cuwhy_annotations"] = self._annotations
        elif self._link.is_own and self._is_strict and not self._calls:
            self._fails_run = True  # One idle worker is no failure, but a whole idle run is.
        if self._fails_run and session.exitstatus in _HARMLESS_STATUSES:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _heed(self, verdict: Verdict) -> None:
        self._fails_run |= verdict.fails
        if verdict.test is None:
            self._workers_lines.append(f"[a worker] {verdict.text.rstrip()}")
        elif verdict.test not in self._failed_tests:
            self._lines.append(
                f"{verdict.test} did not fail, but this fails the run: {verdict.text}"
            )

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
        # Under `cuwhy run`, the command prints them.
        if self._link.is_own and os.environ.get("GITHUB_ACTIONS") == "true":
            for annotation in dict.fromkeys(self._annotations):
                terminalreporter.write_line(annotation)
