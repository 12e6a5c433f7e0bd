"""cuda.core: a launch's arguments. What it compiles, the core learns from NVRTC."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from cuwhy import core
from cuwhy.adapters.support import knows_version, report_failure, wrap

# The second is where the classes were before 0.5.
_MODULES = ("cuda.core", "cuda.core.experimental")
_watched: list[object] = []


def install() -> None:
    for module in filter(None, map(sys.modules.get, _MODULES)):
        launch = vars(module).get("launch")
        if launch and launch not in _watched and _is_known():
            _watch_launches(module)
            _watched.append(module.launch)
            if core.is_virtual() and hasattr(vars(module).get("system"), "get_num_devices"):
                _count_devices_without_nvml(module.system)


def _count_devices_without_nvml(system: Any) -> None:
    """NVML comes with NVIDIA's driver, and knows nothing of the virtual GPU."""

    @wrap(system, "get_num_devices")
    def get_num_devices(_: Callable[[], int]) -> int:
        from cuda.bindings import driver

        driver.cuInit(0)
        return int(driver.cuDeviceGetCount()[1] or 0)


def _is_known() -> bool:
    return knows_version("cuda_core", sys.modules["cuda.core"].__version__, "0.3", "2.0")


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
