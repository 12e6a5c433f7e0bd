"""Each of cuBLAS's routines, in each type."""

import itertools

import numpy as np

TYPES = {"S": np.float32, "D": np.float64, "C": np.complex64, "Z": np.complex128, "H": np.float16}
CODES = {np.float32: 0, np.float64: 1, np.float16: 2, np.int8: 3, np.complex64: 4, np.int32: 10}
M, N, K, BATCH = 5, 4, 3, 2


class Calls:
    """For one type. The choices of transpose, triangle and side take turns from call to call."""

    def __init__(self, lab, handle, letter):
        self.lab, self.handle, self.letter, self.type = lab, handle, letter, TYPES[letter]
        self.is_complex = letter in "CZ"
        self.real = np.zeros(1, self.type).real.dtype
        self.turn = "SDCZH".index(letter)
        self.suffix = "_64" if letter == "D" else ""

    def choose(self, count, pace=1):
        return self.turn // pace % count

    def call(self, name, *arguments, prefix=None, wide=True, **options):
        name = f"cublas{self.letter if prefix is None else prefix}{name}{self.suffix * wide}"
        self.lab.call(name, self.handle, *arguments, **{"vary": self.letter in "SC"} | options)
        self.turn += 1

    def scalar(self, dtype=None):
        return self.lab.host(self.lab.values(dtype or self.type, 1))

    def vector(self, count, step=1, dtype=None):
        return self.lab.vector(self.lab.values(dtype or self.type, count), step), step

    def values(self, rows, columns, transposed=0, dtype=None):
        shape = (columns, rows) if transposed else (rows, columns)
        if np.dtype(dtype or self.type).kind == "i":
            return self.lab.random.randint(-9, 9, shape).astype(dtype)
        return self.lab.values(dtype or self.type, *shape)

    def matrix(self, *shape, padding=0, **options):
        values = self.values(*shape, **options)
        return self.lab.matrix(values, len(values) + padding), len(values) + padding

    def dominant(self, n):
        return self.values(n, n) + 3 * np.eye(n, dtype=self.type)

    def triangle(self, n, upper, padding=1):
        values = self.dominant(n)
        values[np.tril_indices(n, -1) if upper else np.triu_indices(n, 1)] = np.nan
        return self.lab.matrix(values, n + padding), n + padding

    def packed(self, n):
        return self.lab.device(self.lab.values(self.type, n * (n + 1) // 2) + 3)

    def band(self, rows, n):
        return self.lab.matrix(self.values(rows, n) + 3, rows), rows

    def batch(self, make):
        members = [make() for _ in range(BATCH)]
        return self.lab.pointers([each for each, _ in members]), members[0][1]

    def strided(self, *shape, **options):
        members = [self.values(*shape, **options) for _ in range(BATCH)]
        columns = np.stack([each.ravel("F") for each in members], axis=1)
        stride = len(columns) + 4
        return self.lab.matrix(columns, stride), len(members[0]), stride

    def level1(self):
        pair = lambda: (N, *self.vector(N, 2), *self.vector(N, -1))  # noqa: E731
        real = {"C": "Sc", "Z": "Dz"}.get(self.letter)
        mixed = {"C": "Cs", "Z": "Zd"}.get(self.letter)
        self.call("scal_v2", N, self.scalar(), *self.vector(N, 2))
        self.call("axpy_v2", N, self.scalar(), *pair()[1:])
        self.call("copy_v2", *pair())
        self.call("swap_v2", *pair())
        for name in ("dotu_v2", "dotc_v2") if self.is_complex else ("dot_v2",):
            self.call(name, *pair(), self.scalar())
        for name in "nrm2_v2", "asum_v2":
            self.call(name, N, *self.vector(N, 2), self.scalar(self.real), prefix=real)
        for name in "amax_v2", "amin_v2":
            index = self.lab.host(np.int64(0))
            self.call(name, N, *self.vector(N, 2), index, prefix="I" + self.letter.lower())
        self.call("rot_v2", *pair(), self.scalar(self.real), self.scalar())
        positive = lambda: self.lab.host(self.lab.values(self.type, 1) + 2)  # noqa: E731
        self.call("rotg_v2", positive(), positive(), self.scalar(self.real), self.scalar(), wide=0)
        if self.is_complex:
            self.call("scal_v2", N, self.scalar(self.real), *self.vector(N), prefix=mixed)
            self.call("rot_v2", *pair(), *map(self.scalar, [self.real] * 2), prefix=mixed)
        else:
            rotation = np.array([-1, 0.5, 0.2, -0.3, 0.7], self.type)
            self.call("rotm_v2", *pair(), self.lab.host(rotation))
            self.call("rotmg_v2", *(positive() for _ in range(4)), self.lab.host(rotation), wide=0)

    def level2(self):
        def rest(x, y):
            return *self.vector(x, 2), self.scalar(), *self.vector(y, -1)

        trans = self.choose(3)
        x, y = (M, N) if trans else (N, M)
        self.call("gemv_v2", trans, M, N, self.scalar(), *self.matrix(M, N, padding=1), *rest(x, y))
        self.call("gbmv_v2", trans, M, N, 1, 2, self.scalar(), *self.band(4, N), *rest(x, y))
        self.call(
            "gemvBatched", trans, M, N, self.scalar(), *self.batch(lambda: self.matrix(M, N)),
            *self.batch(lambda: self.vector(x)), self.scalar(),
            *self.batch(lambda: self.vector(y)), BATCH,
        )  # fmt: skip
        self.call(
            "gemvStridedBatched", trans, M, N, self.scalar(), *self.strided(M, N),
            *self.strided(1, x), self.scalar(), *self.strided(1, y), BATCH,
        )  # fmt: skip
        h, he = ("h", "he") if self.is_complex else ("s", "sy")
        upper = self.choose(2)
        for name in sorted({"sy", he}):
            self.call(
                f"{name}mv_v2", upper, N, self.scalar(), *self.triangle(N, upper), *rest(N, N)
            )
            alpha = self.scalar(self.real if name == "he" else None)
            self.call(f"{name}r_v2", upper, N, alpha, *self.vector(N), *self.triangle(N, upper))
        self.call(f"{h}bmv_v2", upper, N, 2, self.scalar(), *self.band(3, N), *rest(N, N))
        self.call(f"{h}pmv_v2", upper, N, self.scalar(), self.packed(N), *rest(N, N))
        self.call(f"{h}pr_v2", upper, N, self.scalar(self.real), *self.vector(N), self.packed(N))
        both = lambda m=N: (self.scalar(), *self.vector(m), *self.vector(N, 2))  # noqa: E731
        self.call(f"{he}r2_v2", upper, N, *both(), *self.triangle(N, upper))
        self.call(f"{h}pr2_v2", upper, N, *both(), self.packed(N))
        for name in ("geru_v2", "gerc_v2") if self.is_complex else ("ger_v2",):
            self.call(name, M, N, *both(M), *self.matrix(M, N, padding=2))
        for end in "mv_v2", "sv_v2":
            form = upper, self.choose(3), self.choose(2, 2)
            self.call(f"tr{end}", *form, N, *self.triangle(N, upper), *self.vector(N, 2))
            self.call(f"tb{end}", *form, N, 2, *self.band(3, N), *self.vector(N))
            self.call(f"tp{end}", *form, N, self.packed(N), *self.vector(N))

    def product(self, name, make, *last, **options):
        a, b = self.choose(3), self.choose(3, 2)
        self.call(
            name, a, b, M, N, K, self.scalar(), *make(M, K, a), *make(K, N, b), self.scalar(),
            *make(M, N, 0), *last, **options,
        )  # fmt: skip

    def products(self):
        batched = lambda *shape: self.batch(lambda: self.matrix(*shape))  # noqa: E731
        self.product("gemm" if self.letter == "H" else "gemm_v2", self.matrix)
        for name in ("gemm", "gemm3m") if self.letter == "C" else ("gemm",):
            self.product(f"{name}Batched", batched, BATCH)
            self.product(f"{name}StridedBatched", self.strided, BATCH)
        if self.is_complex:
            self.product("gemm3m", self.matrix)

        def typed(*shape):
            buffer, leading = self.matrix(*shape)
            return buffer, np.int64(CODES[self.type]), leading

        for name in {"S": ["gemmEx"], "C": ["gemmEx", "gemm3mEx"]}.get(self.letter, []):
            self.product(name, typed)

    def level3(self):
        for name in ("sy", "he") if self.is_complex else ("sy",):
            right, upper = self.choose(2), self.choose(2, 2)
            real = self.real if name == "he" else None
            self.call(
                f"{name}mm_v2", right, upper, M, N, self.scalar(),
                *self.triangle(N if right else M, upper), *self.matrix(M, N), self.scalar(),
                *self.matrix(M, N, padding=1),
            )  # fmt: skip
            trans = self.choose(2) * (2 if name == "he" else 1)
            head = upper, trans, N, K
            end = lambda: (self.scalar(real), *self.triangle(N, upper))  # noqa: B023, E731
            self.call(f"{name}rk_v2", *head, self.scalar(real), *self.matrix(N, K, trans), *end())
            for form in "r2k_v2", "rkx":
                factors = *self.matrix(N, K, trans), *self.matrix(N, K, trans)
                self.call(name + form, *head, self.scalar(), *factors, *end())
        right, upper = self.choose(2), self.choose(2, 2)
        head = right, upper, self.choose(3), self.choose(2, 3), M, N
        triangle = lambda: self.triangle(N if right else M, upper)  # noqa: E731
        self.call("trsm_v2", *head, self.scalar(), *triangle(), *self.matrix(M, N))
        self.call(
            "trsmBatched", *head, self.scalar(), *self.batch(triangle),
            *self.batch(lambda: self.matrix(M, N)), BATCH,
        )  # fmt: skip
        result = self.matrix(M, N, padding=1)
        self.call("trmm_v2", *head, self.scalar(), *triangle(), *self.matrix(M, N), *result)

    def extensions(self):
        a, b, right = self.choose(3), self.choose(3, 2), self.choose(2)
        self.call(
            "geam", a, b, M, N, self.scalar(), *self.matrix(M, N, a), self.scalar(),
            *self.matrix(M, N, b), *self.matrix(M, N, padding=1),
        )  # fmt: skip
        diagonal = self.vector(N if right else M, -2 if self.is_complex else 2)
        self.call("dgmm", right, M, N, *self.matrix(M, N), *diagonal, *self.matrix(M, N))
        self.call("tpttr", right, N, self.packed(N), *self.triangle(N, right), wide=False)
        self.call("trttp", right, N, *self.triangle(N, right), self.packed(N), wide=False)

    def factors(self):
        lab, call = self.lab, lambda *given, **more: self.call(*given, BATCH, wide=False, **more)
        squares = lambda: self.batch(lambda: (lab.matrix(self.dominant(N), N), N))  # noqa: E731
        shaped = lambda *shape: self.batch(lambda: self.matrix(*shape))  # noqa: E731
        infos = lambda: lab.device(np.full(BATCH, 7, np.int32))  # noqa: E731
        pivots = lambda: lab.device(np.tile(np.int32([2, 2, 4, 4]), BATCH))  # noqa: E731
        info, n = lambda: lab.host(np.int32(7)), np.int64(N)
        call("getrfBatched", N, *shaped(N, N), pivots(), infos())
        call("getrfBatched", N, *squares(), None, infos(), label="unpivoted")
        call("getrsBatched", self.choose(3), n, 2, *squares(), pivots(), *shaped(N, 2), info())
        call("getriBatched", n, *squares(), pivots(), *shaped(N, N), infos())
        call("matinvBatched", N, *squares(), *shaped(N, N), infos())
        call("geqrfBatched", M, N, *shaped(M, N), self.batch(lambda: self.vector(N))[0], info())
        factored = self.batch(lambda: (lab.matrix(self.dominant(N), N, tolerance=None), N))
        call("gelsBatched", 0, N, N, 2, *factored, *shaped(N, 2), info(), infos())

    def typed_vectors(self):
        half, single = np.int64(CODES[self.type]), np.int64(CODES[np.float32] + 4 * self.is_complex)
        working = np.complex64 if self.is_complex else np.float32
        real = np.int64(0 if self.is_complex else half)

        def x():
            buffer, step = self.vector(N, 2)
            return buffer, half, step

        def call(name, *arguments):
            self.call(name, N, *arguments, prefix="", label=self.letter)

        call("ScalEx", self.scalar(working), single, *x(), single)
        call("AxpyEx", self.scalar(working), single, *x(), *x(), single)
        for name in "CopyEx", "SwapEx":
            call(name, *x(), *x())
        for name in "DotEx", "DotcEx":
            call(name, *x(), *x(), self.scalar(), half, single)
        call("Nrm2Ex", *x(), self.scalar(self.real), real, np.int64(0))
        call("AsumEx", *x(), self.scalar(self.real), real, single)
        call("AsumEx", *x(), self.scalar(np.float32), np.int64(0), np.int64(0))
        call("AsumEx", *x(), self.scalar(np.float32), np.int64(0), single)
        call("AsumEx", *x(), self.scalar(self.real), real, half)
        for name in "IamaxEx", "IaminEx":
            call(name, *x(), self.lab.host(np.int32(0)))
        if not self.is_complex:
            call("RotEx", *x(), *x(), self.scalar(), self.scalar(), half, single)

    def mixed_products(self):
        for inputs, result, compute, scalars in [
            (np.float16, np.float16, 64, np.float16),
            (np.float16, np.float32, 68, np.float32),
            (np.float32, np.float32, 68, np.float32),
            (np.complex64, np.complex64, 68, np.complex64),
            (np.float64, np.float64, 70, np.float64),
            (np.int8, np.int32, 72, np.int32),
            (np.float32, np.float32, 70, np.float64),
            (np.float32, np.float16, 68, np.float32),
        ]:
            for form in "", "Batched", "StridedBatched":

                def make(dtype, form=form):
                    if form == "StridedBatched":
                        first, *rest = self.strided(4, 4, dtype=dtype)
                    else:
                        one = lambda: self.matrix(4, 4, dtype=dtype)  # noqa: E731
                        first, *rest = self.batch(one) if form else one()
                    return first, np.int64(CODES[dtype]), *rest

                self.call(
                    f"Gemm{form}Ex", 1, 0, 4, 4, 4, self.lab.host(scalars(2)),
                    *make(inputs), *make(inputs), self.lab.host(scalars(1)), *make(result),
                    *[BATCH] * bool(form), np.int64(compute), np.int64(-1), prefix="",
                    label=f"{inputs.__name__} {result.__name__} {compute}",
                    vary=inputs is np.float16,
                )  # fmt: skip


def transfers(lab):
    for name, direction in itertools.product(["Vector", "Matrix"], ["Set", "Get"]):
        for stream in [], [None]:
            here, there = lab.host(lab.values(np.float32, 10)), lab.device(np.ones(7, np.float32))
            here, there = (here, np.int64(3)), (there, np.int64(2))
            sides = (*here, *there) if direction == "Set" else (*there, *here)
            sizes = (4,) if name == "Vector" else (np.int64(1), 4)
            call = f"cublas{direction}{name}{'Async' * len(stream)}"
            lab.call(call, *sizes, np.int64(4), *sides, *stream, vary=False)


def settings(lab, handle):
    for name in "PointerMode_v2", "MathMode", "AtomicsMode", "SmCountTarget":
        lab.call(f"cublasSet{name}", handle, 1, free=False)
        lab.call(f"cublasGet{name}", handle, lab.host(np.int32(7)))
        lab.quiet(f"cublasSet{name}", handle, 0)
    space = lab.device(np.zeros(4096, np.uint8), None, False)
    lab.call("cublasSetWorkspace_v2", handle, space, np.int64(4096), vary=False)
    lab.quiet("cublasSetStream_v2", handle, None)
    lab.call("cublasSetMathMode", None, 0, label="with no handle")


def run(lab):
    lab.load("libcublas.so.13")
    handle = lab.create("cublasCreate_v2")
    for letter in "SDCZ":
        calls = Calls(lab, handle, letter)
        for part in "level1", "level2", "products", "level3", "extensions", "factors":
            getattr(calls, part)()
    Calls(lab, handle, "H").products()
    for letter in "SCH":
        Calls(lab, handle, letter).typed_vectors()
    Calls(lab, handle, "S").mixed_products()
    if lab.mode != "short":
        transfers(lab)
        settings(lab, handle)
    lab.quiet("cublasDestroy_v2", handle)
