"""While an extension's function runs, its kernels are held to its tensors' storages."""

from __future__ import annotations

import functools
import importlib.machinery
import inspect
import json
import os
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from cuwhy import core, sources
from cuwhy.adapters import tensors
from cuwhy.adapters.support import guarded, report_failure, wrap
from cuwhy.imports import when_imported

# A linker puts needed libraries' names near a file's start, and sections' names at its end.
_HEAD_SIZE, _TAIL_SIZE = 4 << 20, 64 << 10
_FOLDER = "with-lines"
_PLAIN_TENSORS = (torch.Tensor, torch.nn.Parameter)


def install() -> None:
    _watch_extension_modules()
    _watch_custom_operators()
    when_imported("torch.utils.cpp_extension", _build_with_lines)


def _build_with_lines(builder: Any) -> None:
    """`load` and `load_inline` get -lineinfo, in a folder that leaves the usual build intact."""
    with guarded("torch"):
        signature = inspect.signature(builder._jit_compile)

        @wrap(builder, "_get_build_directory")
        def find_folder(original: Callable[..., str], *args: Any, **keywords: Any) -> str:
            folder = os.path.join(original(*args, **keywords), _FOLDER)
            os.makedirs(folder, exist_ok=True)
            return folder

        inline_signature = inspect.signature(builder.load_inline)

        @wrap(builder, "load_inline")
        def load_inline(original: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
            call = inline_signature.bind(*args, **keywords)
            given = call.arguments.get("cuda_sources")
            if given and not call.arguments.get("build_directory"):
                with guarded("torch"):
                    texts = [given] if isinstance(given, str) else given
                    call.arguments["cuda_sources"] = [_with_origin(each) for each in texts]
            return original(*call.args, **call.kwargs)

        @wrap(builder, "_jit_compile")
        def build(original: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
            call = signature.bind(*args, **keywords)
            if os.path.basename(call.arguments["build_directory"]) == _FOLDER:
                flags = call.arguments["extra_cuda_cflags"] or []
                call.arguments["extra_cuda_cflags"] = [*flags, "-lineinfo"]
            return original(*call.args, **call.kwargs)


def _with_origin(source: str) -> str:
    """Has the compiler number the lines as they stand in the user's file."""
    origin = sources.find_origin(source, is_all_users=True)
    starts = {line - i for i, line in enumerate(origin.lines) if line} if origin else set()
    if origin is None or len(starts) != 1 or min(starts) < 1:
        return source
    return f"#line {min(starts)} {json.dumps(origin.file, ensure_ascii=False)}\n{source}"


def _storages(values: Iterable[Any]) -> Iterator[int]:
    for value in values:
        if type(value) in (list, tuple):
            yield from _storages(value)
        elif type(value) in _PLAIN_TENSORS and value.is_cuda and value.layout is torch.strided:
            try:
                storage = value.untyped_storage()
                found = (storage.data_ptr(), storage.nbytes(), tensors.type_number(value.dtype))
            except RuntimeError:
                continue  # Under vmap or tracing, a tensor has no memory of its own.
            yield from found


def _holding(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        if torch.compiler.is_compiling():
            return function(*args, **keywords)
        try:
            core.hold_buffers(list(_storages((*args, *keywords.values()))))
        except Exception as error:
            report_failure("torch", error)
        try:
            return function(*args, **keywords)
        finally:
            core.hold_buffers(())

    return call


def _is_cuda_extension(path: str) -> bool:
    if path.startswith(os.path.dirname(torch.__file__) + os.sep):
        return False
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - _TAIL_SIZE))
        if b".nv_fatbin" not in file.read():
            return False
        file.seek(0)
        return b"libc10" in file.read(_HEAD_SIZE)


def _watch_extension_modules() -> None:
    @wrap(importlib.machinery.ExtensionFileLoader, "exec_module")
    def exec_module(original: Callable[..., None], loader: Any, module: Any) -> None:
        original(loader, module)
        with guarded("torch"):
            if _is_cuda_extension(loader.path):
                for name, value in list(vars(module).items()):
                    if isinstance(value, types.BuiltinFunctionType):
                        setattr(module, name, _holding(value))


def _watch_custom_operators() -> None:
    built_in = {name.partition("::")[0] for name in torch._C._dispatch_get_all_op_names()}

    def watch(type_: Any, name_attribute: str) -> None:
        plain = type_.__call__
        holding = _holding(plain)

        @functools.wraps(plain)
        def call(operator: Any, /, *args: Any, **keywords: Any) -> Any:
            namespace = vars(operator).get(name_attribute, "aten").partition("::")[0]
            return (plain if namespace in built_in else holding)(operator, *args, **keywords)

        type_.__call__ = call

    watch(torch._ops.OpOverloadPacket, "_qualified_op_name")
    watch(torch._ops.OpOverload, "_name")
