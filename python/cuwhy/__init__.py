"""Explains why a CUDA program fails.

Every Python that `cuwhy run` starts imports this package first, so it imports nothing until asked,
and pytest is told not to expect otherwise: PYTEST_DONT_REWRITE.
"""

__all__ = ["CuwhyError", "enable", "follow", "why"]


class CuwhyError(RuntimeError):
    """cuwhy could not be turned on, or has lost its collector."""


def enable(*options: str) -> None:
    """Check this process's CUDA calls from now on. Call it before importing any CUDA package.

    `options` are those of `cuwhy run`, as in `enable("--device", "t4")`.
    """
    import sys

    ipython = sys.modules.get("IPython")
    if shell := ipython and ipython.get_ipython():
        from cuwhy import notebook

        notebook.enable(shell, options)
    else:
        from cuwhy import script

        script.enable(options)


def why(element: str) -> None:
    """As `--why`, for the launches from now on: `why("out[5,3]")`."""
    _ask(element, is_follow=False, form="a name with whole indices, such as out[5,3]")


def follow(thread: str) -> None:
    """As `--follow`, for the launches from now on: `follow("blur:1,0:1,3")`."""
    _ask(thread, is_follow=True, form="KERNEL:BLOCK:THREAD, such as blur:1,0:1,3")


def _ask(question: str, *, is_follow: bool, form: str) -> None:
    from cuwhy import session

    if not session.is_running():
        raise CuwhyError("cuwhy is not on: call cuwhy.enable() first, or use `cuwhy run`")
    from cuwhy import core

    if "\0" in question or not core.ask(is_follow, question.encode(errors="replace")):
        raise ValueError(f"{question!r} is not {form}, or too many questions are open")
    core.is_asked = True


def load_ipython_extension(_shell: object) -> None:
    """What `%load_ext cuwhy` calls."""
    try:
        enable()
    except CuwhyError as error:
        from IPython.core.error import UsageError

        raise UsageError(str(error)) from None
