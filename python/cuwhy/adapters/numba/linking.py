"""Makes the PTX for what Numba links: its own IR, and the files and sources that go with it."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from numba.cuda.cudadrv import driver, linkable_code, nvrtc, nvvm

from cuwhy import sources
from cuwhy.adapters.numba.signatures import is_numbas

_GRID_SYNC = Path(__file__).with_name("grid_sync.ptx")


class _LinkedFile(NamedTuple):
    kind: str  # Its usual suffix.
    data: bytes
    path: str | None = None


def compile_library(library: Any, modules: list[str]) -> list[bytes]:
    """The PTX of these LLVM modules, and of the files that the library links with."""
    cc = library._ensure_cc(None)
    options = {**library._nvvm_options, "arch": nvrtc.get_arch_option(*cc)}
    linked = [_read(file) for file in library._linking_files]
    ltoir = [file.data for file in linked if file.kind == "ltoir"]
    pieces = [file.data for file in linked if file.kind not in ("ltoir", "cu")]
    # Link-time optimisation would drop a function that only the other pieces call.
    optimises = library._lto and not pieces
    origins = {}
    for number, file in enumerate(each for each in linked if each.kind == "cu"):
        name = file.path or f"linked_{number}.cu"
        if not file.path and (origin := sources.find_origin(file.data.decode(), is_all_users=True)):
            origins[name] = origin
        is_users = name in origins or bool(file.path and not is_numbas(file.path))
        compiled, _ = nvrtc.compile(file.data, name, cc, ltoir=optimises, lineinfo=is_users)
        (ltoir if optimises else pieces).append(bytes(compiled.code))
    if ltoir:
        # LLVM refuses to link modules that mark this flag differently, and NVRTC's mark is 1.
        flag = '!"Debug Info Version"'
        modules = [text.replace(f"i32 2, {flag}", f"i32 1, {flag}") for text in modules]
        own = nvvm.compile_ir(modules, **options, **{"gen-lto": None})
        pieces.insert(0, _link_to_ptx([own, *ltoir], cc))
    else:
        # As Numba does it: the releases that have this method compile debug modules one by one.
        units = modules if "g" in options and hasattr(library, "get_asm_strs") else [modules]
        pieces[:0] = [nvvm.compile_ir(unit, **options) for unit in units]
    if library.needs_cudadevrt:
        pieces.append(_GRID_SYNC.read_bytes())
    for name, origin in origins.items():
        pieces = [sources.point_at(piece, name, origin) for piece in pieces]
    return pieces


def linker_inputs(linker: Any) -> list[bytes]:
    """The PTX of a link that no kernel's library asked for, such as that of Numba's runtime."""
    inputs = [(_is_ltoir(each), bytes(each.code)) for each in linker._object_codes]
    ltoir = [code for is_ir, code in inputs if is_ir]
    others = [code for is_ir, code in inputs if not is_ir]
    return [_link_to_ptx(ltoir, linker.cc), *others] if ltoir else others


def _is_ltoir(code: Any) -> bool:
    return bool((getattr(code, "code_type", None) or code._code_type) == "ltoir")


def _link_to_ptx(ltoir: list[bytes], cc: Any) -> bytes:
    linker = driver._Linker(cc=cc, lto=True, lineinfo=True)
    for code in ltoir:
        linker.add_ltoir(code)
    return bytes(linker.get_linked_ptx())


def _read(file: Any) -> _LinkedFile:
    if isinstance(file, str):
        path = Path(file).absolute()
        return _LinkedFile(path.suffix[1:], path.read_bytes(), str(path))
    kinds = {linkable_code.CUSource: "cu", linkable_code.LTOIR: "ltoir"}
    kind = next((kind for type_, kind in kinds.items() if isinstance(file, type_)), "other")
    return _LinkedFile(kind, file.data.encode() if isinstance(file.data, str) else bytes(file.data))
