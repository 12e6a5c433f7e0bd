"""cuda.core: a launch's arguments. What it compiles, the core learns from NVRTC."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from cuwhy import core
from cuwhy.adapters.support import knows_version, wrap

# The second is where the classes were before 0.5.
_MODULES = ("cuda.core", "cuda.core.experimental")
_plain_launches: dict[Callable[..., Any], Callable[..., Any]] = {}  # By what stands in for each.


def install() -> None:
    for module in filter(None, map(sys.modules.get, _MODULES)):
        launch = vars(module).get("launch")
        if launch and launch not in _plain_launches and _is_known():
            _watch_launches(module)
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

    from cuwhy.adapters import arguments, launchers

    # A Python int is left unknown: it stands for a pointer as often as for a number.
    describers: dict[Any, launchers.Describer] = {
        module.Buffer: lambda buffer: (core.BUFFER, *[int(buffer.handle)] * 2, buffer.size),
        np.generic: arguments.numpy_value,
        float: arguments.scalar("Python float", "f", 8),
        complex: arguments.scalar("Python complex", "c", 16),
    }
    reader = launchers.Reader("cuda_core", arguments.chooser(describers, arguments.UNKNOWN))
    plain = module.launch
    described = reader.function(plain, launchers.Places(first=3))

    @functools.wraps(plain)
    def launch(*args: Any, **keywords: Any) -> Any:
        is_numbas = str(sys._getframe(1).f_globals.get("__name__")).startswith("numba")
        return (plain if is_numbas else described)(*args, **keywords)

    _plain_launches[launch] = plain
    module.launch = launch


def unwatched(launch: Callable[..., Any]) -> Callable[..., Any]:
    """cuda.core's own function, for a framework whose arguments are described in another way."""
    return _plain_launches.get(launch, launch)
