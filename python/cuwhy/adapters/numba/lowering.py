"""Watches Numba lower a function to LLVM IR, and takes notes on it without changing it."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from numba.core import ir as numba_ir
from numba.cuda import cgutils, lowering, types
from numba.cuda.core import ir
from numba.cuda.cudadrv import nvvm

from cuwhy import core
from cuwhy.adapters.numba import signatures
from cuwhy.adapters.support import guarded, report_failure, wrap
from cuwhy.imports import when_imported


class Line(NamedTuple):
    file: str
    number: int


class Array(NamedTuple):
    """An array as one function knows it."""

    description: core.Array
    home: str  # "parameter", "shared", "local", or "view" for anything else.


class Element(NamedTuple):
    """How the address of one element was worked out. All but the first three are LLVM values."""

    array: Array
    layout: str
    wraps: bool  # Negative indices have yet to be counted from the end.
    data: Any
    indices: Sequence[Any]
    extents: Sequence[Any]


@dataclasses.dataclass
class Notes:
    """On one LLVM function. Instructions and addresses are keyed by their id()."""

    name: str
    start: Line
    is_users: bool
    lines: dict[int, Line] = dataclasses.field(default_factory=dict)
    elements: dict[int, Element] = dataclasses.field(default_factory=dict)
    shared: dict[str, Array] = dataclasses.field(default_factory=dict)


@functools.cache
def _nodes(*names: str) -> tuple[Any, ...]:
    """The classes of IR with these names. A function's IR may mix numba-cuda's with Numba's own."""
    return tuple(getattr(module, name) for module in (ir, numba_ir) for name in names)


def notes_on(function: Any) -> Notes | None:
    return getattr(function, "_cuwhy_notes", None)


class _Observer:
    """Follows one IR builder from statement to statement."""

    def __init__(self, lower: Any) -> None:
        function = lower.func_ir.func_id.func
        ufunc = signatures.ufunc_core(function)
        code = (ufunc or function).__code__
        start = Line(code.co_filename, code.co_firstlineno)
        # Numba builds some functions from text, but so does `python -c`.
        is_numbas = signatures.is_numbas(start.file) or (
            start.file == "<string>" and function.__module__ != "__main__"
        )
        self.notes = Notes(function.__name__, start, is_users=not is_numbas)
        self.statement: Any = None
        self.last_element: Element | None = None
        self._lower = lower
        self._line = start
        self._is_generated = ufunc is not None
        self._made: dict[str, Array] = {}
        self._definitions: dict[str, list[Any]] = {}
        for block in lower.blocks.values():
            for assignment in block.find_insts(_nodes("Assign")):
                self._definitions.setdefault(assignment.target.name, []).append(assignment.value)
        self._follow(lower.builder)

    def _follow(self, builder: Any) -> None:
        insert = builder._insert

        def insert_and_note(instruction: Any) -> None:
            self.notes.lines[id(instruction)] = self._line
            insert(instruction)

        builder._insert = insert_and_note
        builder._cuwhy_observer = self
        builder.function._cuwhy_notes = self.notes

    def begin(self, statement: Any) -> None:
        place = statement.loc
        # Numba's own code, where it has been inlined, stays on the user's line that called it.
        is_own = place.filename == self.notes.start.file or not (
            signatures.is_numbas(place.filename)
            or place.filename in ("<string>", "unknown location")
        )
        if is_own and not self._is_generated and place.line > 0:
            self._line = Line(place.filename, place.line)
        self.statement = statement if is_own and self.notes.is_users else None

    def note_array(self, shape: Sequence[int], dtype: Any, symbol: str, is_shared: bool) -> None:
        target = getattr(self.statement, "target", None)
        name = self._name(target) if target else None
        home = "shared" if is_shared else "local"
        array = Array(core.Array(name, signatures.type_number(dtype), len(shape), (*shape,)), home)
        if target:
            self._made[target.name] = array
        if is_shared:
            self.notes.shared[symbol] = array

    def indexed_array(self, rank: int) -> Array | None:
        """The array that the current statement indexes, if it has that rank."""
        variable = self._indexed_variable()
        type_ = self._lower.typeof(variable.name) if variable else None
        if not isinstance(type_, types.Array) or type_.ndim != rank:
            return None
        copied = self._copied(variable)
        name = self._name(next((each for each in copied if not each.is_temp), copied[-1]))
        if (definition := self._definition(copied[-1])) and copied[-1].name in self._made:
            return self._made[copied[-1].name]
        home = "parameter" if isinstance(definition, _nodes("Arg")) else "view"
        return Array(core.Array(name, signatures.type_number(type_.dtype), rank), home)

    def _indexed_variable(self) -> Any:
        if isinstance(self.statement, _nodes("SetItem", "StaticSetItem")):
            return self.statement.target
        expression: Any = getattr(self.statement, "value", None)
        operation = expression.op if isinstance(expression, _nodes("Expr")) else None
        if operation in ("getitem", "static_getitem"):
            return expression.value
        return expression.args[0] if operation == "call" and expression.args else None

    def _definition(self, variable: Any) -> Any:
        """Its only one. Where branches join, each defines it as a copy of the same variable."""
        first, *others = self._definitions.get(variable.name) or [None]
        is_copy = isinstance(first, _nodes("Var"))
        same = (is_copy and isinstance(o, _nodes("Var")) and o.name == first.name for o in others)
        return first if all(same) else None

    def _copied(self, variable: Any) -> list[Any]:
        """The variable, then the one that it is a copy of, and so on."""
        chain = [variable]
        while (
            isinstance(source := self._definition(chain[-1]), _nodes("Var")) and source not in chain
        ):
            chain.append(source)
        return chain

    def _name(self, variable: Any) -> str | None:
        if not variable.is_temp:
            return str(variable.name.partition(".")[0])
        for name, definitions in self._definitions.items():
            copies = (each.name for each in definitions if isinstance(each, _nodes("Var")))
            if not name.startswith("$") and variable.name in copies:
                return name.partition(".")[0]
        definition = self._definition(variable)
        if isinstance(definition, _nodes("Global", "FreeVar")):
            return str(definition.name)
        if isinstance(definition, _nodes("Expr")) and definition.op.endswith("getitem"):
            whole = self._name(definition.value)
            is_constant = definition.op == "static_getitem" and isinstance(definition.index, int)
            return whole and f"{whole}[{definition.index if is_constant else '...'}]"
        if isinstance(definition, _nodes("Expr")) and definition.op == "getattr":
            whole = self._name(definition.value)
            return whole and f"{whole}.{definition.attr}"
        return None


def _observer(builder: Any) -> _Observer | None:
    return getattr(builder, "_cuwhy_observer", None)


def install() -> None:
    @wrap(lowering.Lower, "lower_inst")
    def lower_inst(original: Callable[..., Any], lower: Any, statement: Any) -> Any:
        try:
            (_observer(lower.builder) or _Observer(lower)).begin(statement)
        except Exception as error:
            report_failure("numba", error)
        return original(lower, statement)

    @wrap(cgutils, "get_item_pointer2")
    def get_item_pointer(original: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        address = original(*args, **keywords)
        with guarded("numba"):
            _note_address(address, *args, **keywords)
        return address

    when_imported("numba.cuda.np.arrayobj", _watch_indexing)
    when_imported("numba.cuda.cudaimpl", _watch_arrays)


def _note_address(
    address: Any,
    context: Any,
    builder: Any,
    data: Any,
    shape: Sequence[Any],
    strides: Sequence[Any],
    layout: str,
    inds: Sequence[Any],
    wraparound: bool = False,
    boundscheck: bool = False,
) -> None:
    """Takes the arguments of Numba's get_item_pointer2, by their names there."""
    if observer := _observer(builder):
        array = observer.indexed_array(len(shape)) if len(inds) == len(shape) else None
        element = array and Element(array, layout, wraparound, data, tuple(inds), tuple(shape))
        observer.last_element = element
        # Only atomics leave the wrapping to this function. Other indices pass basic_indexing.
        if element and wraparound:
            observer.notes.elements[id(address)] = element


def _watch_indexing(arrayobj: Any) -> None:
    with guarded("numba"):

        @wrap(arrayobj, "basic_indexing")
        def index(
            original: Callable[..., Any], context: Any, builder: Any, *args: Any, **keywords: Any
        ) -> Any:
            result = original(context, builder, *args, **keywords)
            with guarded("numba"):
                address, view_shape, _ = result
                observer = _observer(builder)
                if observer and observer.last_element and not view_shape:
                    observer.notes.elements[id(address)] = observer.last_element
            return result


def _watch_arrays(cudaimpl: Any) -> None:
    with guarded("numba"):

        @wrap(cudaimpl, "_generic_array")
        def make(original: Callable[..., Any], context: Any, builder: Any, **array: Any) -> Any:
            result = original(context, builder, **array)
            with guarded("numba"):
                if observer := _observer(builder):
                    is_shared = array["addrspace"] == nvvm.ADDRSPACE_SHARED
                    observer.note_array(
                        array["shape"], array["dtype"], array["symbol_name"], is_shared
                    )
            return result
