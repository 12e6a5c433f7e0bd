"""Triton: each kernel's PTX and parameters, and the storage behind each tensor passed to it."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import triton

from cuwhy import core, sources
from cuwhy.adapters import launchers, tensors
from cuwhy.adapters.support import guarded, knows_version, wrap
from cuwhy.imports import when_imported

# Where a parameter's value is among the kernel's arguments: an index, then indices and attributes.
Path = tuple[Any, ...]

# Triton 3.9 numbers the lines of its inline assembly as if they were the source's next lines.
_INLINE_ASSEMBLY = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)
_PLACE = re.compile(r"\.loc\s.*")
_DESCRIPTOR = re.compile(r"tensordesc\w*<[^[>]*\[([^]]*)\](?:.*input_rank=(\d+))?")


def install() -> None:
    if knows_version("triton", triton.__version__, "3.4", "4.0"):
        _watch_loads()
        when_imported("triton.backends.nvidia.driver", _watch_launcher)


def _watch_loads() -> None:
    plain_load = triton.compiler.CompiledKernel._init_handles

    # This runs at every launch, so it does without wrap()'s second call.
    @functools.wraps(plain_load)
    def load(kernel: Any) -> None:
        if kernel.module is None:
            with guarded("triton"):
                _describe(kernel)
        plain_load(kernel)

    triton.compiler.CompiledKernel._init_handles = load


class _BlankDescriptor:
    shape = strides = ()

    def __getattr__(self, name: str) -> None:
        return None


def _descriptor_parts(name: str, rank: int, has_map: bool) -> list[str]:
    """The parameters that follow a tensor descriptor's map, or else its pointer."""
    sizes = [f"{name}.{part}[{axis}]" for part in ("shape", "strides") for axis in range(rank)]
    if has_map:
        return sizes
    # How many flags there are depends on Triton's version.
    expand = sys.modules["triton.backends.nvidia.driver"].make_tensordesc_arg
    _, *flags = expand(_BlankDescriptor(), *[None] * (expand.__code__.co_argcount - 1))
    return [*sizes, *(f"{name}.flags[{index}]" for index in range(len(flags))), *sizes]


def _parameters(source: Any, metadata: Any) -> list[tuple[str, str, Path]]:
    """The name, type and path of each PTX parameter."""
    has_maps = bool(getattr(metadata, "tensordesc_meta", None))

    def flatten(name: str, type_: Any, path: Path) -> Iterator[tuple[str, str, Path]]:
        if isinstance(type_, tuple):
            for index, member in enumerate(type_):
                yield from flatten(f"{name}[{index}]", member, (*path, index))
        elif match := _DESCRIPTOR.match(type_):
            yield (name, "map", path) if has_maps else (name, "*", (*path, "base"))
            rank = int(match[2] or match[1].count(",") + 1)
            yield from ((part, "", path) for part in _descriptor_parts(name, rank, has_maps))
        elif type_ != "constexpr" and path not in getattr(source, "constants", ()):
            yield name, type_, path

    named = enumerate(source.signature.items())
    return [each for index, (name, type_) in named for each in flatten(str(name), type_, (index,))]


def _describe(kernel: Any) -> None:
    if "ptx" not in kernel.asm:
        return  # It is for another maker's card.
    function = getattr(getattr(kernel.src, "fn", None), "fn", None)
    is_users = function is None or sources.is_users(function.__code__.co_filename)
    constants = _constants(kernel.src)
    fill = functools.partial(_fill, kernel, constants)
    core.describe_image(
        kernel.kernel, core.Framework.TRITON, fill, repr(constants), framework_code=not is_users
    )


def _constants(source: Any) -> list[tuple[str, int]]:
    """The integers that are compiled in: each constexpr, and each argument that is 1."""
    names = list(source.signature)
    return [
        (str(names[path[0]]), number)
        for path, value in getattr(source, "constants", {}).items()
        if type(number := getattr(value, "value", value)) is int and abs(number) < 1 << 63
    ]


def _ptx(kernel: Any) -> str:
    """Triton's cache ignores paths, so a hit names the file of the copy that came first."""
    ptx = _INLINE_ASSEMBLY.sub(lambda found: _PLACE.sub("", found[0]), kernel.asm["ptx"])
    function = getattr(getattr(kernel.src, "fn", None), "fn", None)
    path = function.__code__.co_filename if function else ""
    if not re.fullmatch(r"/[ !#-\[\]-~]+", path) or f'"{path}"' in ptx:
        return ptx
    return re.sub(r'(\.file\s+1\s+)"[^"]*"', lambda found: f'{found[1]}"{path}"', ptx, count=1)


def _fill(kernel: Any, constants: list[tuple[str, int]], image: core.Image) -> None:
    image.add_ptx(_ptx(kernel).encode())
    for name, value in constants:
        image.add_constant(name, value)
    kinds = core.ParameterKind
    parameters = [
        core.Parameter(name, kinds.POINTER if type_.startswith("*") else kinds.SCALAR, 0, index)
        for index, (name, type_, _) in enumerate(_parameters(kernel.src, kernel.metadata))
    ]
    image.add_kernel(kernel.name, kernel.name, parameters)


def _watch_launcher(driver: Any) -> None:
    with guarded("triton"):
        reader = launchers.Reader("triton", tensors.choose_describer)

        @wrap(driver.CudaLauncher, "__init__")
        def create(original: Callable[..., None], launcher: Any, src: Any, metadata: Any) -> None:
            original(launcher, src, metadata)
            with guarded("triton"):
                paths = [path for _, _, path in _parameters(src, metadata)]
                # The kernel's arguments end a call of `launch`; from Triton 3.7 on, as one tuple.
                if hasattr(launcher, "kernel_signature"):
                    paths, places = [(-1, *path) for path in paths], _places(paths, holder=-1)
                else:
                    paths = [(first - len(src.signature), *rest) for first, *rest in paths]
                    places = _places(paths, holder=None)
                pick = functools.partial(_pick, paths)
                launcher.launch = reader.function(launcher.launch, places, pick)


def _places(paths: Sequence[Path], holder: int | None) -> launchers.Places | None:
    if paths and all(len(path) == 1 for path in paths):
        return launchers.Places(holder, indices=[index for (index,) in paths])
    return None


def _pick(paths: Sequence[Path], args: Any, _keywords: object = None) -> tuple[Any, ...]:
    return tuple([functools.reduce(_step, path, args) for path in paths])


def _step(value: Any, step: int | str) -> Any:
    return getattr(value, step) if isinstance(step, str) else value[step]
