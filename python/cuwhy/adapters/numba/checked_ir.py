"""Prints a kernel's LLVM IR again, with the lines and the index checks that `lowering` noted."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from llvmlite import ir

from cuwhy.adapters.numba.lowering import Array, Element, Line, Notes, notes_on

_FAULT_FUNCTION = "__cuwhy_index_fault"  # FAULT_INDEX_FUNCTION in src/ptx/fault.h
_FAULT_DECLARATION = (
    f"declare void @{_FAULT_FUNCTION}(i64, i64, i64, i32, i32) inaccessiblememonly nounwind"
)
_ARRAY_NUMBER_SHIFT = 8
_INDEX_TYPE = ir.IntType(64)


class CheckedKernel:
    """`modules` is the IR. Its arrays are known by their `symbols`, or by their `numbers`."""

    def __init__(self, library: Any) -> None:
        self.entry: str = library._entry_name
        self.symbols: dict[str, Array] = {}
        self.numbers: dict[Array, int] = {}
        self.modules = [self._print(module) for module in dict.fromkeys(library.modules)]

    def number(self, array: Array) -> int:
        """By which a failed check names its array, since a view or a local array has no symbol."""
        return self.numbers.setdefault(array, len(self.numbers) + 1)

    def _print(self, module: Any) -> str:
        text = str(module)
        debug = None if "llvm.dbg.cu" in module.namedmetadata else _DebugInfo(len(module.metadata))
        for function in module.functions:
            if notes := notes_on(function):
                self.symbols.update(notes.shared)
                # A library's function gets no lines, and so takes its caller's when it is inlined.
                if notes.is_users or function.name == self.entry:
                    printed = _FunctionPrinter(self, function, notes, debug).print()
                    text = text.replace(str(function), printed)
        declarations = [_FAULT_DECLARATION] if _FAULT_FUNCTION in text else []
        return "\n".join([text, *declarations, *(debug.print() if debug else ())])


def _quote(text: str) -> str:
    plain = (
        chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in os.fsencode(text)
    )
    return f'"{"".join(plain)}"'


class _DebugInfo:
    """The least metadata from which NVVM writes .file and .loc."""

    def __init__(self, first_number: int) -> None:
        self._first_number = first_number
        self._nodes: dict[str, str] = {}
        self._unit: str | None = None

    def _node(self, text: str) -> str:
        return self._nodes.setdefault(text, f"!{self._first_number + len(self._nodes)}")

    def _file(self, path: str) -> str:
        folder, name = os.path.split(os.path.abspath(path) if os.path.exists(path) else path)
        return self._node(f"!DIFile(filename: {_quote(name)}, directory: {_quote(folder)})")

    def subprogram(self, symbol: str, notes: Notes) -> str:
        file = self._file(notes.start.file)
        self._unit = self._unit or self._node(
            f"distinct !DICompileUnit(language: DW_LANG_C_plus_plus, file: {file}, "
            "isOptimized: true, emissionKind: DebugDirectivesOnly)"
        )
        type_ = self._node("!DISubroutineType(types: !{null})")
        return self._node(
            f"distinct !DISubprogram(name: {_quote(notes.name)}, linkageName: {_quote(symbol)}, "
            f"scope: {file}, file: {file}, line: {notes.start.number}, type: {type_}, "
            f"isDefinition: true, isOptimized: true, unit: {self._unit})"
        )

    def location(self, subprogram: str, line: Line) -> str:
        file = self._file(line.file)
        scope = self._node(
            f"!DILexicalBlockFile(scope: {subprogram}, file: {file}, discriminator: 0)"
        )
        return self._node(f"!DILocation(line: {line.number}, column: 1, scope: {scope})")

    def print(self) -> Iterator[str]:
        if self._unit:
            version = self._node('!{i32 2, !"Debug Info Version", i32 3}')
            yield f"!llvm.dbg.cu = !{{{self._unit}}}"
            yield f"!llvm.module.flags = !{{{version}}}"
            yield from (f"{name} = {text}" for text, name in self._nodes.items())


def _accessed_address(instruction: Any) -> Any:
    if isinstance(instruction, ir.StoreInstr):
        return instruction.operands[1]
    if isinstance(instruction, ir.LoadInstr | ir.AtomicRMW | ir.CmpXchg):
        return instruction.operands[0]
    if isinstance(instruction, ir.CallInstr) and instruction.args:
        is_atomic = "atomic" in getattr(instruction.callee, "name", "")
        return instruction.args[0] if is_atomic else None
    return None


class _FunctionPrinter:
    def __init__(
        self, kernel: CheckedKernel, function: Any, notes: Notes, debug: _DebugInfo | None
    ) -> None:
        self._kernel = kernel
        self._function = function
        self._notes = notes
        self._debug = debug
        self._subprogram = debug.subprogram(function.name, notes) if debug else ""
        self._text: list[str] = []
        self._name_count = 0
        self._location = ""
        self._label = ""

    def print(self) -> str:
        prototype: list[str] = []
        self._function.descr_prototype(prototype)
        attachment = f" !dbg {self._subprogram}" if self._debug else ""
        self._text = ["".join(prototype).rstrip() + attachment, "{"]
        # A check splits its block, and the phis that name the block must name its last piece.
        last_pieces = {}
        for block in self._function.blocks:
            self._label = block.get_reference()
            self._text.append(f"{self._label[1:]}:")
            for instruction in block.instructions:
                self._print_instruction(instruction)
            if self._label != block.get_reference():
                last_pieces[f", {block.get_reference()}]"] = f", {self._label}]"
        text = "\n".join([*self._text, "}\n"])
        for whole, piece in last_pieces.items():
            text = text.replace(whole, piece)
        return text

    def _print_instruction(self, instruction: Any) -> None:
        text = str(instruction).rstrip()
        if self._debug:
            line = self._notes.lines.get(id(instruction), self._notes.start)
            self._location = f", !dbg {self._debug.location(self._subprogram, line)}"
            text += self._location
        else:
            own = instruction.metadata.get("dbg")
            self._location = f", !dbg {own.get_reference()}" if own else ""
        element = self._accessed_element(instruction)
        if element and (axes := self._axes_to_check(element)):
            self._print_checks(instruction, element, axes)
        self._text.append(text)

    def _accessed_element(self, instruction: Any) -> Element | None:
        address = _accessed_address(instruction)
        while address is not None and id(address) not in self._notes.elements:
            is_derived = isinstance(address, ir.CastInstr | ir.GEPInstr)
            address = address.operands[0] if is_derived else None
        return self._notes.elements.get(id(address))

    def _is_argument(self, array: Array) -> bool:
        return array.home == "parameter" and self._function.name == self._kernel.entry

    def _axes_to_check(self, element: Element) -> list[int]:
        """All but the one whose overrun leaves an object that the core knows the bounds of."""
        if any(index.type != _INDEX_TYPE for index in element.indices):
            return []
        axes = list(range(len(element.indices)))
        is_bounded = self._is_argument(element.array) or element.array.home == "shared"
        if axes and is_bounded and (len(axes) == 1 or element.layout in "CF"):
            axes.pop(-1 if element.layout == "F" else 0)
        return axes

    def _new_name(self) -> str:
        self._name_count += 1
        return f"%cuwhy.{self._name_count}"

    def _do(self, operation: str) -> None:
        self._text.append(operation + self._location)

    def _compute(self, operation: str) -> str:
        name = self._new_name()
        self._do(f"{name} = {operation}")
        return name

    def _shift_negative(self, operation: str, index: str, extent: str) -> str:
        is_negative = self._compute(f"icmp slt i64 {index}, 0")
        shifted = self._compute(f"{operation} i64 {index}, {extent}")
        return self._compute(f"select i1 {is_negative}, i64 {shifted}, i64 {index}")

    def _print_checks(self, access: Any, element: Element, axes: list[int]) -> None:
        """Reports the first index that is outside its axis. The access follows either way."""
        done = self._new_name()
        for axis in axes:
            index = element.indices[axis].get_reference()
            extent = element.extents[axis].get_reference()
            if element.wraps:
                index = self._shift_negative("add", index, extent)
            fits = self._compute(f"icmp ult i64 {index}, {extent}")
            outside, self._label = self._new_name(), self._new_name()
            self._do(f"br i1 {fits}, label {self._label}, label {outside}")
            self._text.append(f"{outside[1:]}:")
            self._print_report(element, axis, index, extent, not isinstance(access, ir.LoadInstr))
            self._do(f"br label {done}")
            self._text.append(f"{self._label[1:]}:")
        self._do(f"br label {done}")
        self._text.append(f"{done[1:]}:")
        self._label = done

    def _print_report(
        self, element: Element, axis: int, index: str, extent: str, is_write: bool
    ) -> None:
        array, pointer = element.array, element.data
        # Taking a local array's address would keep it out of registers.
        data = "0"
        if array.home != "local":
            data = self._compute(f"ptrtoint {pointer.type} {pointer.get_reference()} to i64")
        if not self._is_argument(array):
            axis |= self._kernel.number(array) << _ARRAY_NUMBER_SHIFT
        as_written = self._shift_negative("sub", index, extent)
        self._do(
            f"call void @{_FAULT_FUNCTION}"
            f"(i64 {data}, i64 {as_written}, i64 {extent}, i32 {axis}, i32 {int(is_write)})"
        )
