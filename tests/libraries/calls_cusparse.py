"""Each of cuSPARSE's routines, in each type, with formats, index types and bases taking turns."""

import ctypes
import itertools

import numpy as np

TYPES = {"S": np.float32, "D": np.float64, "C": np.complex64, "Z": np.complex128}
CODES = {"float32": 0, "float64": 1, "float16": 2, "int8": 3, "complex64": 4, "complex128": 5}
M, N, K, BATCH = 6, 5, 3, 2
DEFAULT = np.int64(0)


def code(dtype):
    return np.int64(CODES[np.dtype(dtype).name])


def compress(values, form, base=0, dtype=np.int32):
    """The three arrays of a matrix in a format."""
    values = values.T if form == "Csc" else values
    majors, minors = np.nonzero(values)
    first = majors if form == "Coo" else np.searchsorted(majors, np.arange(len(values) + 1))
    return (first + base).astype(dtype), (minors + base).astype(dtype), values[majors, minors]


class Calls:
    def __init__(self, lab, handle, letter):
        self.lab, self.handle, self.letter, self.type = lab, handle, letter, TYPES[letter]
        self.code = code(self.type)
        self.turn = "SDCZ".index(letter)
        self.operations = 3 if letter in "CZ" else 2

    def choose(self, count, pace=1):
        return self.turn // pace % count

    def call(self, name, *arguments, label="", vary=True, **options):
        is_typed = name[0].islower()
        name = f"cusparse{self.letter * is_typed}{name}"
        label = f"{self.letter * (not is_typed)} {label}".strip()
        vary = vary and self.letter == "S"
        self.name = f"{name} {label}".strip()
        return self.lab.call(name, self.handle, *arguments, label=label, vary=vary, **options)

    def buffer(self, name, *arguments, **options):
        size = self.lab.host(np.int64(0), None)
        self.call(name, *arguments, size, free=False, **options)
        return self.lab.device(np.zeros(size.read()[0], np.uint8), None, False)

    def buffered(self, name, *arguments, suffix="_bufferSize", free=True, **options):
        asking = options | {"vary": False} if "gtsv" in name else options
        buffer = self.buffer(f"{name}{suffix}", *arguments, **asking)
        self.call(name, *arguments, buffer, free=free, **options)
        self.turn += 1

    def finish(self, *arrays):
        self.lab.invariants(self.name, arrays)
        self.turn += 1

    def scalar(self, dtype=None):
        return self.lab.host(self.lab.values(dtype or self.type, 1))

    def values(self, *shape):
        return self.lab.values(self.type, *shape)

    def thinned(self, *shape):
        return self.values(*shape) * (self.lab.random.rand(*shape) < 0.6)

    def dominant(self):
        return self.thinned(N, N) + 4 * np.eye(N, dtype=self.type)

    def room(self, count, dtype=np.int32):
        return self.lab.device(np.full(count, 99, dtype))

    def describe(self, form, shape, count, arrays, base, dtype, value_type=None):
        widths = [1 + np.dtype(dtype).itemsize // 4] * (1 if form == "Coo" else 2)
        value_code = code(value_type or self.type)
        return self.lab.create(
            f"cusparseCreate{form}", *shape, count, *arrays, *widths, base, value_code
        )

    def sparse(self, values, form="Csr", is_plain=False):
        base, dtype = (
            (0, np.int32) if is_plain else (self.choose(2), [np.int32, np.int64][self.choose(2, 2)])
        )
        arrays = compress(values, form, base, dtype)
        buffers = map(self.lab.device, arrays)
        return self.describe(form, values.shape, len(arrays[2]), buffers, base, dtype, values.dtype)

    def vector(self, values):
        return self.lab.create(
            "cusparseCreateDnVec", len(values), self.lab.device(values), code(values.dtype)
        )

    def dense(self, values, by_rows=False, columns=None):
        stored = values.T if by_rows else values
        buffer, shape = (
            self.lab.matrix(stored, len(stored) + 1),
            (len(values), columns or values.shape[1]),
        )
        return self.lab.create(
            "cusparseCreateDnMat", *shape, len(stored) + 1, buffer, self.code, 1 + by_rows
        )

    def properties(self, base):
        made = self.lab.create("cusparseCreateMatDescr")
        self.lab.quiet("cusparseSetMatIndexBase", made, base)
        return made

    def arrays(self, values, base, form="Csr"):
        """The count, and then the values, offsets and indices."""
        offsets, indices, entries = compress(values, form, base)
        return len(entries), *map(self.lab.device, (entries, offsets, indices))

    def vectors(self):
        def x():
            base = self.choose(2)
            indices, values = (
                self.lab.device(np.array([4, 0, 2], np.int32) + base),
                self.lab.device(self.values(3)),
            )
            self.turn += 1
            return self.lab.create("cusparseCreateSpVec", N, 3, indices, values, 2, base, self.code)

        self.call("Gather", self.vector(self.values(N)), x())
        self.call("Gather", self.vector(self.values(M)), x(), label="from a longer one")
        self.call("Gather", self.vector(self.values(N - 1)), x(), label="from a shorter one")
        self.call("Scatter", x(), self.vector(self.values(N)))
        self.call("Axpby", self.scalar(), x(), self.scalar(), self.vector(self.values(N)))
        operation = 2 * (self.letter == "C")
        self.buffered("SpVV", operation, x(), self.vector(self.values(N)), self.scalar(), self.code)

    def products(self):
        for form, operation in itertools.product(["Csr", "Csc", "Coo"], range(3)):
            label = f"{form} {operation}"
            a = self.sparse(self.thinned(*((N, M) if operation else (M, N))), form)
            x, y = self.vector(self.values(N)), self.vector(self.values(M))
            arguments = self.scalar(), a, x, self.scalar(), y, self.code, DEFAULT
            self.buffered("SpMV", operation, *arguments, label=label)
            second, by_rows = self.choose(self.operations), self.choose(2, 4)
            a = self.sparse(self.thinned(*((N, M) if operation else (M, N))), form)
            b = self.dense(self.values(*((K, N) if second else (N, K))), by_rows)
            arguments = (
                self.scalar(),
                a,
                b,
                self.scalar(),
                self.dense(self.values(M, K), by_rows),
                self.code,
            )
            self.buffered("SpMM", operation, second, *arguments, DEFAULT, label=label)
            self.turn += 1

        y = self.vector(np.full(M, np.nan, self.type))
        arguments = 0, self.scalar(), self.sparse(self.thinned(M, N)), self.vector(self.values(N))
        arguments += self.lab.host(self.type(0)), y, self.code, DEFAULT
        buffer = self.buffer("SpMV_bufferSize", *arguments, label="no beta", vary=False)
        self.call("SpMV_preprocess", *arguments, buffer, free=False)
        self.call("SpMV", *arguments, buffer, label="no beta", vary=False)

        b, c = (self.dense(self.values(rows, K * BATCH), columns=K) for rows in (N, M))
        self.lab.quiet("cusparseDnMatSetStridedBatch", b, BATCH, (N + 1) * K)
        self.lab.quiet("cusparseDnMatSetStridedBatch", c, BATCH, (M + 1) * K)
        a = self.sparse(self.thinned(M, N), is_plain=True)
        arguments = self.scalar(), a, b, self.scalar(), c
        self.call(
            "SpMM",
            0,
            0,
            *arguments,
            self.code,
            DEFAULT,
            None,
            label="uneven",
            vary=False,
            free=False,
        )
        self.lab.quiet("cusparseCsrSetStridedBatch", a, BATCH, 0, 0)
        self.buffered("SpMM", 0, 0, *arguments, self.code, DEFAULT, label="batch", vary=False)

        for first, second, form in (0, 0, "Csr"), (1, 0, "Csr"), (0, 1, "Csr"), (0, 0, "Coo"):
            a = self.dense(self.values(*((K, M) if first else (M, K))), self.choose(2))
            b = self.dense(self.values(*((N, K) if second else (K, N))), self.choose(2, 2))
            arguments = self.scalar(), a, b, self.scalar(), self.sparse(self.thinned(M, N), form)
            self.buffered(
                "SDDMM",
                first,
                second,
                *arguments,
                self.code,
                DEFAULT,
                label=f"{first} {second} {form}",
            )

    def mismatches(self):
        if self.letter != "S" or self.lab.mode == "short":
            return
        for rows, columns in (M + 1, N), (M - 1, N), (M, N + 1), (M, N - 1):
            a, options = (
                self.sparse(self.thinned(M, N)),
                {"label": f"{rows} {columns}", "vary": False},
            )
            x, y = self.vector(self.values(columns)), self.vector(self.values(rows))
            b, c = self.dense(self.values(columns, K)), self.dense(self.values(rows, K))
            one, size = self.scalar(), self.lab.host(np.int64(0), None)
            self.call(
                "SpMV_bufferSize", 0, one, a, x, one, y, self.code, 0, size, free=False, **options
            )
            self.call(
                "SpMM_bufferSize",
                0,
                0,
                one,
                a,
                b,
                one,
                c,
                self.code,
                0,
                size,
                free=False,
                **options,
            )
            self.call(
                "SparseToDense_bufferSize",
                a,
                self.dense(self.values(rows, columns)),
                0,
                size,
                **options,
            )

    def types(self):
        """Which of all combinations each product takes."""
        if self.letter != "S" or self.lab.mode != "results":
            return
        codes = 0, 1, 2, 3, 4, 5, 6, 10, 14
        room, size = self.lab.device(np.zeros(64, np.int32), None), ctypes.c_size_t()
        create, one = self.lab.create, self.lab.host(np.zeros(2))
        sparse = {
            each: create("cusparseCreateCsr", 2, 2, 1, room, room, room, 2, 2, 0, each)
            for each in codes
        }
        vectors = {each: create("cusparseCreateDnVec", 2, room, each) for each in codes}
        dense = {each: create("cusparseCreateDnMat", 2, 2, 2, room, each, 1) for each in codes}
        for name, operations, kinds in [
            ("SpMV", [0], (sparse, vectors, vectors)),
            ("SpMM", [0, 0], (sparse, dense, dense)),
            ("SDDMM", [0, 0], (dense, dense, sparse)),
        ]:
            taken = []
            for chosen in itertools.product(codes, repeat=4):
                a, b, c, compute = chosen
                if a != b and b != c:
                    continue
                matrices = kinds[0][a], kinds[1][b], one, kinds[2][c]
                arguments = self.handle, *operations, one, *matrices, compute, 0, ctypes.byref(size)
                if not self.lab.attempt(f"cusparse{name}_bufferSize", arguments):
                    taken.append(",".join(map(str, chosen)))
            self.lab.record(f"cusparse{name}_bufferSize types", [1, " ".join(taken)])
        self.lab.free()

    def sparse_products(self):
        plan, base = self.lab.create("cusparseSpGEMM_createDescr"), self.choose(2)
        a, b = (
            self.describe("Csr", each.shape, count, [offsets, indices, values], base, np.int32)
            for each in (self.thinned(M, K), self.thinned(K, N))
            for count, values, offsets, indices in [self.arrays(each, base)]
        )
        offsets = self.lab.device(np.zeros(M + 1, np.int32), None)
        c = self.describe("Csr", (M, N), 0, [offsets, None, None], base, np.int32)
        arguments = (
            0,
            0,
            self.scalar(),
            a,
            b,
            self.lab.host(self.type(0)),
            c,
            self.code,
            DEFAULT,
            plan,
        )
        options = {"free": False, "vary": False}
        self.call(
            "SpGEMM_workEstimation",
            1,
            *arguments[1:],
            self.lab.host(np.int64(0), None),
            None,
            label="transposed",
            **options,
        )
        for step in "workEstimation", "compute":
            size = self.lab.host(np.int64(0), None)
            self.call(f"SpGEMM_{step}", *arguments, size, None, label="size", **options)
            buffer = self.lab.device(np.zeros(size.read()[0], np.uint8), None, False)
            self.call(f"SpGEMM_{step}", *arguments, size, buffer, **options)
        sizes = [self.lab.host(np.int64(0)) for _ in range(4)]
        self.lab.call("cusparseSpGEMM_getNumProducts", plan, sizes[3], **options)
        self.lab.call("cusparseSpMatGetSize", c, *sizes[:3], **options)
        count = sizes[2].read()[0]
        self.lab.quiet(
            "cusparseCsrSetPointers", c, offsets, self.room(count), self.room(count, self.type)
        )
        self.call("SpGEMM_copy", *arguments, **options)
        self.finish(offsets.read())

    def triangles(self):
        for form, operation in itertools.product(["Csr", "Coo"], range(self.operations)):
            for name in "SpSV", "SpSM":
                a = self.sparse(self.dominant(), form)
                for attribute in 0, 1:
                    choice = self.lab.host(np.int32(self.choose(2, 2 + attribute)))
                    self.lab.quiet("cusparseSpMatSetAttribute", a, attribute, choice, 4)
                plan, second = self.lab.create(f"cusparse{name}_createDescr"), self.choose(2, 2)
                if name == "SpSV":
                    arguments = (
                        self.scalar(),
                        a,
                        self.vector(self.values(N)),
                        self.vector(self.values(N)),
                    )
                else:
                    b = self.dense(self.values(*((K, N) if second else (N, K))))
                    arguments = second, self.scalar(), a, b, self.dense(np.zeros((N, K), self.type))
                arguments = operation, *arguments, self.code, DEFAULT, plan
                options = {"label": f"{form} {operation}", "vary": False}
                buffer = self.buffer(f"{name}_bufferSize", *arguments, **options)
                if (form, operation) == ("Csr", 0):
                    self.call(
                        f"{name}_solve", *arguments, label="too early", vary=False, free=False
                    )
                self.call(f"{name}_analysis", *arguments, buffer, free=False, **options)
                self.call(f"{name}_solve", *arguments, **options)
                self.turn += 1

    def incomplete(self):
        for name, flaw in itertools.product(["csrilu02", "csric02"], ["", "no diagonal", "zero"]):
            values, base = self.dominant(), self.choose(2)
            values = values + values.conj().T if name == "csric02" else values
            if flaw:
                values[2:4] = values[:, 2:4] = 0
                values[2:4, 2:4] = [[1, 1], [1, flaw == "zero"]]
            count, *arrays = self.arrays(values, base)
            arrays[0].tolerance = None if flaw else 0
            info = self.lab.create(f"cusparseCreate{name.title()}Info")
            arguments = N, count, self.properties(base), *arrays, info
            buffer = self.buffer(f"{name}_bufferSize", *arguments, label=flaw, vary=not flaw)
            options = {"label": flaw, "vary": False, "free": False}
            for step in "_analysis", "":
                self.call(f"{name}{step}", *arguments, 0, buffer, **options)
                self.call(f"X{name}_zeroPivot", info, self.lab.host(np.int32(9)), **options)
            self.finish()

    def tridiagonal(self):
        def diagonals(count):
            below, middle, above = self.values(3, M, count)
            below[0] = above[-1] = 0
            return below, middle + 3, above

        for name in "gtsv2", "gtsv2_nopivot":
            b = self.lab.matrix(self.values(M, K), M + 1)
            self.buffered(
                name, M, K, *map(self.lab.device, diagonals(1)), b, M + 1, suffix="_bufferSizeExt"
            )
        arrays = [self.lab.matrix(each, M + 1) for each in (*diagonals(K), self.values(M, K))]
        self.buffered("gtsv2StridedBatch", M, *arrays, K, M + 1, suffix="_bufferSizeExt")
        for algorithm in range(3):
            arrays = [self.lab.device(each.T, None) for each in diagonals(K)]
            self.buffered(
                "gtsvInterleavedBatch", np.int64(algorithm), M, *arrays,
                self.lab.device(self.values(K, M)), K, suffix="_bufferSizeExt",
                label=str(algorithm),
            )  # fmt: skip

    def dense_conversions(self):
        for form in "Csr", "Csc", "Coo":
            a, b = (
                self.sparse(self.thinned(M, N), form),
                self.dense(self.values(M, N), self.choose(2)),
            )
            self.buffered("SparseToDense", a, b, DEFAULT, label=form)
            base, options = self.choose(2, 2), {"label": form, "free": False}
            first = None if form == "Coo" else self.room(1 + (N if form == "Csc" else M))
            b = self.describe(form, (M, N), 0, [first, None, None], base, np.int32)
            arguments = self.dense(self.thinned(M, N), self.choose(2)), b, DEFAULT
            buffer = self.buffer("DenseToSparse_bufferSize", *arguments, label=form)
            self.call("DenseToSparse_analysis", *arguments, buffer, vary=False, **options)
            sizes = [self.lab.host(np.int64(0)) for _ in range(3)]
            self.lab.quiet("cusparseSpMatGetSize", b, *sizes)
            count = sizes[2].read()[0]
            arrays = first or self.room(count), self.room(count), self.room(count, self.type)
            self.lab.quiet(f"cusparse{form}SetPointers", b, *arrays)
            self.call("DenseToSparse_convert", *arguments, buffer, label=form, vary=False)
        for direction in 0, 1:
            a, counts = self.lab.matrix(self.thinned(M, N), M + 1), self.room(N if direction else M)
            self.call(
                "nnz",
                direction,
                M,
                N,
                self.properties(0),
                a,
                M + 1,
                counts,
                self.lab.host(np.int32(0)),
            )

    def conversions(self):
        base, values = self.choose(2), self.thinned(M, N)
        count, _, rows, _ = self.arrays(values, base, "Coo")
        self.call("Xcoo2csr", rows, count, M, self.room(M + 1), base)
        self.call("Xcoo2csr", None, 0, M, self.room(M + 1), base, label="empty", vary=False)
        self.call(
            "Xcsr2coo",
            self.arrays(values, base)[2],
            np.int64(count),
            np.int64(M),
            self.room(count),
            base,
        )
        for action in 0, 1:
            results = self.room(count, self.type), self.room(N + 1), self.room(count)
            arguments = M, N, *self.arrays(values, base), *results, self.code, action, base, 1
            buffer = self.buffer("Csr2cscEx2_bufferSize", *arguments, label=str(action))
            self.call("Csr2cscEx2", *arguments, buffer, label=str(action), vary=False)
        self.call("CreateIdentityPermutation", N, self.room(N))

        def order():
            return self.lab.device(self.lab.random.permutation(count).astype(np.int32))

        for form in "Csr", "Csc":
            offsets, indices, _ = compress(values, form, base)
            backwards = np.concatenate(
                [each[::-1] for each in np.split(indices, offsets[1:] - base)]
            )
            arrays = self.lab.device(offsets), self.lab.device(backwards)
            buffer = self.buffer(f"X{form.lower()}sort_bufferSizeExt", M, N, count, *arrays)
            self.call(
                f"X{form.lower()}sort",
                M,
                N,
                count,
                self.properties(base),
                *arrays,
                order(),
                buffer,
                vary=False,
            )
        for name in "Row", "Column":
            shuffle = self.lab.random.permutation(count)
            arrays = [self.lab.device(each[shuffle]) for each in compress(values, "Coo")[:2]]
            buffer = self.buffer("Xcoosort_bufferSizeExt", M, N, count, *arrays)
            self.call(f"XcoosortBy{name}", M, N, count, *arrays, order(), buffer, vary=False)

    def sums(self):
        base, options = self.choose(2), {"vary": False, "free": False}
        properties, total = self.properties(base), self.lab.host(np.int32(0))
        a, b = (self.arrays(self.thinned(M, N), base) for _ in range(2))
        terms = M, N, self.scalar(), properties, *a, self.scalar(), properties, *b, properties
        offsets = self.room(M + 1)
        buffer = self.buffer("csrgeam2_bufferSizeExt", *terms, None, offsets, None, vary=False)
        patterns = [each for one in (a, b) for each in (properties, one[0], *one[2:])]
        self.call("Xcsrgeam2Nnz", M, N, *patterns, properties, offsets, total, buffer, **options)
        count = total.read()[0]
        self.call(
            "csrgeam2",
            *terms,
            self.room(count, self.type),
            offsets,
            self.room(count),
            buffer,
            vary=False,
        )

        # A card's two steps disagree about a negative value.
        positive = abs(self.thinned(M, N)).astype(self.type)
        whole, values, offsets, indices = self.arrays(positive, base)
        counts, total = self.room(M), self.lab.host(np.int32(0))
        # A complex float fills one register, and a complex double two.
        bound = (
            [ctypes.c_float(0.5)]
            if self.letter in "SC"
            else [ctypes.c_double(0.5), ctypes.c_double(0)]
        )
        self.call("nnz_compress", M, properties, values, offsets, counts, total, *bound, **options)
        count = total.read()[0]
        self.call(
            "csr2csr_compress", M, N, properties, values, indices, offsets, whole, counts,
            self.room(count, self.type), self.room(count), self.room(M + 1), *bound, vary=False,
        )  # fmt: skip

    def descriptors(self):
        if self.letter != "S" or self.lab.mode == "short":
            return
        lab, single = self.lab, np.int64(0)

        def make(name, *arguments, **options):
            made = lab.host(np.uint64(0), None)
            given = [lab.device(np.zeros(64)) if each == "array" else each for each in arguments]
            lab.call(f"cusparseCreate{name}", made, *given, **options)

        for form in "Csr", "Csc":
            make(form, 2, 3, 6, "array", "array", "array", np.int64(2), np.int64(2), 1, single)
        make("Coo", 2, 3, 6, "array", "array", "array", np.int64(2), 1, single)
        make("SpVec", 3, 3, "array", "array", np.int64(2), 1, single)
        make("DnVec", 3, "array", single)
        for order, leading in (1, 2), (2, 3):
            make("DnMat", 2, 3, leading, "array", single, order, label=str(order))
        for missing in range(3):
            arrays = [None if i == missing else "array" for i in range(3)]
            make("Csr", 2, 3, 6, *arrays, 2, 2, 0, single, label=f"null {missing}", vary=False)
        make("DnVec", 3, None, single, label="null", vary=False)
        make("DnMat", 2, 3, 2, None, single, 1, label="null", vary=False)
        for widths in (2, 3), (3, 2):
            make(
                "Csr",
                2,
                3,
                6,
                "array",
                "array",
                "array",
                *widths,
                0,
                single,
                label=str(widths),
                vary=False,
            )

        def outputs(*kinds):
            return [lab.host(np.int64(7), None if each == "p" else 0) for each in kinds]

        lab.call("cusparseCsrGet", self.sparse(self.thinned(M, N)), *outputs(*"iiipppiiii"))
        lab.call(
            "cusparseCsrGet",
            self.sparse(self.thinned(M, N), "Coo"),
            *outputs(*"iiipppiiii"),
            label="COO",
        )
        lab.call("cusparseCooGet", self.sparse(self.thinned(M, N), "Coo"), *outputs(*"iiipppiii"))
        lab.call("cusparseSpMatGetFormat", self.sparse(self.thinned(M, N), "Csc"), *outputs("i"))
        lab.call("cusparseDnMatGet", self.dense(self.values(M, N), True), *outputs(*"iiipii"))
        lab.call("cusparseDnVecGet", self.vector(self.values(N)), *outputs(*"ipi"))
        lab.call("cusparseDnMatSetStridedBatch", self.dense(self.values(M, N)), 1, np.int64(64))
        lab.call("cusparseSetMatType", self.properties(0), 1)
        lab.call("cusparseSetMatIndexBase", self.properties(0), 1)
        lab.call("cusparseSetPointerMode", self.handle, np.int64(2))
        lab.call("cusparseSetStream", None, None, label="with no handle")


PARTS = (
    "vectors", "products", "mismatches", "types", "sparse_products", "triangles", "incomplete",
    "tridiagonal", "dense_conversions", "conversions", "sums", "descriptors",
)  # fmt: skip


def run(lab):
    lab.load("libcusparse.so.12")
    handle = lab.create("cusparseCreate")
    for part in PARTS:
        for letter in "SDCZ":
            lab.random.seed(ord(letter))
            getattr(Calls(lab, handle, letter), part)()
    lab.quiet("cusparseDestroy", handle)
