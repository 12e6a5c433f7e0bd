"""JAX: when its pool runs out, the request, and the lines that made the live arrays."""

from __future__ import annotations

import os
import re
import threading
from collections import defaultdict
from typing import Any

import jax

from cuwhy import core, sources
from cuwhy.adapters.support import guarded, knows_version

# "Out of memory while trying to allocate 596.05GiB ...", or "... 640000000000 bytes."
_REQUEST = re.compile(r"RESOURCE_EXHAUSTED.*?allocat\w+ (?:request for )?([\d.]+) ?([KMGT]?)", re.S)


class _Thread(threading.local):
    is_asking = False


_thread = _Thread()


def install() -> None:
    if not knows_version("jax", jax.__version__, "0.5", "1.0"):
        return
    original = jax.errors.JaxRuntimeError.__init__

    def create(error: Any, *args: Any, **keywords: Any) -> None:
        original(error, *args, **keywords)
        with guarded("jax"):
            if args and not _thread.is_asking and (request := _REQUEST.search(str(args[0]))):
                size = float(request[1]) * 1024 ** " KMGT".index(request[2] or " ")
                _explain(round(size), str(args[0]))

    jax.errors.JaxRuntimeError.__init__ = create


def _explain(size: int, message: str) -> None:
    """Where the error does not name its device, the fullest one is taken."""
    if jax.default_backend() != "gpu":
        return
    devices = jax.local_devices()
    named = [each for each in devices if f" on device {each.local_hardware_id}." in message]
    device = max(named or devices, key=lambda each: _statistic(each, "bytes_in_use"))
    sizes = defaultdict(list)
    for array in jax.live_arrays():
        frames = array.traceback.frames if array.traceback else []
        own = next((each for each in frames if _is_users(each.file_name)), None)
        if own and device in array.devices() and _has_memory(array):
            sizes[own.file_name, own.line_num].append(array.on_device_size_in_bytes())
    holders = [
        core.Holder(os.fsencode(file), line, len(each), sum(each))
        for (file, line), each in sorted(sizes.items(), key=lambda item: -sum(item[1]))
    ]
    limit = _statistic(device, "bytes_limit") or (1 << 64) - 1
    table = (core.Holder * len(holders))(*holders)
    core.pool_exhausted(
        core.Framework.JAX, device.local_hardware_id, size, limit, table, len(holders)
    )


def _has_memory(array: Any) -> bool:
    """JAX runs ahead, so an array may stand for a result that there was no room for."""
    _thread.is_asking = True
    try:
        return all(each.data.unsafe_buffer_pointer() for each in array.addressable_shards)
    except jax.errors.JaxRuntimeError:
        return False
    finally:
        _thread.is_asking = False


def _is_users(file: str) -> bool:
    return sources.is_users(file) and not file.startswith(jax.__path__[0] + os.sep)


def _statistic(device: Any, name: str) -> int:
    return int((device.memory_stats() or {}).get(name, 0))
