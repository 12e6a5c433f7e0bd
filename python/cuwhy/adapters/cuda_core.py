"""cuda.core: the lines and parameters of the CUDA C that it compiles, and a launch's arguments."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Callable
from typing import Any

from cuwhy import core
from cuwhy.adapters.support import guarded, knows_version, report_failure, wrap

# The second is where the classes were before 0.5.
_MODULES = ("cuda.core", "cuda.core.experimental")
_LOADABLE = ("cubin", "ptx")


def install() -> None:
    for module in filter(None, map(sys.modules.get, _MODULES)):
        program = vars(module).get("Program")
        if program and not hasattr(program, "_cuwhy_recipe"):
            vars(module)["Program"] = _watched(program)
            _watch_launches(module)


def _watched(base: Any) -> type:
    """It is a compiled type that cannot be patched, so subclass it."""

    class Program(base):  # type: ignore[misc]
        __doc__, __module__, __qualname__ = base.__doc__, base.__module__, "Program"
        _cuwhy_recipe: tuple[str, Any] | None = None

        def __init__(self, code: Any, code_type: Any, options: Any = None) -> None:
            super().__init__(code, code_type, options)
            # Numba compiles through cuda.core, and its own adapter describes the result.
            is_numbas = sys._getframe(1).f_globals.get("__name__", "").startswith("numba")
            if isinstance(code, str) and str(code_type).lower() == "c++" and not is_numbas:
                self._cuwhy_recipe = (code, options)

        def compile(
            self, target_type: Any, name_expressions: Any = (), *args: Any, **keywords: Any
        ) -> Any:
            made = super().compile(target_type, name_expressions, *args, **keywords)
            if self._cuwhy_recipe and str(target_type) in _LOADABLE:
                with guarded("cuda_core"):
                    _describe(base, bytes(made.code), *self._cuwhy_recipe, name_expressions)
            return made

    return Program


def _describe(program: Any, image: bytes, source: str, options: Any, expressions: Any) -> None:
    from cuwhy.adapters import cuda_source

    if not knows_version("cuda_core", sys.modules["cuda.core"].__version__, "0.3", "2.0"):
        return
    options = options or sys.modules[program.__module__].ProgramOptions()
    folders = options.include_path or ()
    flags = [f"-I{folder}" for folder in ([folders] if isinstance(folders, str) else folders)]

    def compile_ptx() -> bytes:
        # Quoted includes are looked for beside the program's name.
        name = os.path.join(os.path.dirname(options.name or ""), cuda_source.COMPILED_NAME)
        with_lines = dataclasses.replace(options, name=name, lineinfo=not options.debug)
        return bytes(program(source, "c++", with_lines).compile("ptx", expressions).code)

    cuda_source.describe_image(
        image, core.Framework.CUDA_C, source, flags, compile_ptx, generated=False, cache=None
    )


def _watch_launches(module: Any) -> None:
    import numpy as np

    from cuwhy.adapters import arguments, launch_arguments

    # A Python int is left unknown: it stands for a pointer as often as for a number.
    describers: dict[Any, launch_arguments.Describer] = {
        module.Buffer: lambda buffer: (core.BUFFER, *[int(buffer.handle)] * 2, buffer.size),
        np.generic: arguments.numpy_value,
        float: arguments.scalar("Python float", "f", 8),
        complex: arguments.scalar("Python complex", "c", 16),
    }
    send_arguments = launch_arguments.create(arguments.chooser(describers, arguments.UNKNOWN))

    @wrap(module, "launch")
    def launch(original: Callable[..., None], *args: Any, **keywords: Any) -> None:
        try:
            if not sys._getframe(2).f_globals.get("__name__", "").startswith("numba"):
                send_arguments(args[3:])
        except Exception as error:
            report_failure("cuda_core", error)
        try:
            original(*args, **keywords)
        except BaseException:
            core.cancel_launch()
            raise
