"""Each of cuSOLVER's routines, in each type. Vectors are compared by their invariants."""

import ctypes

import numpy as np

TYPES = {"S": np.float32, "D": np.float64, "C": np.complex64, "Z": np.complex128}
CODES = {"float32": 0, "float64": 1, "complex64": 4, "complex128": 5}
# With one more row than columns, the last singular vector is as unique as the others.
M, N, SIDES, BATCH = 5, 4, 3, 2
SPACE = object()  # Stands for the workspace and `info`, or for the sizes that are asked for.


def code(dtype):
    return np.int64(CODES[np.dtype(dtype).name])


def adjoint(matrix):
    return matrix.conj().swapaxes(-1, -2)


def expand(arguments, space):
    return [each for one in arguments for each in (space if one is SPACE else [one])]


def unpack(buffer, rows, columns, leading=None):
    leading = leading or rows
    return np.resize(buffer.read(), (columns, leading)).T[:rows]


class Calls:
    """For one type. The choices of triangle, side and job take turns from call to call."""

    def __init__(self, lab, handle, letter):
        self.lab, self.handle, self.letter, self.type = lab, handle, letter, TYPES[letter]
        self.is_complex = letter in "CZ"
        self.real = np.zeros(1, self.type).real.dtype
        self.code, self.real_code = code(self.type), code(self.real)
        self.tolerance = 3e-4 if letter in "SC" else 1e-6
        self.turn = "SDCZ".index(letter)
        self.params = lab.create("cusolverDnCreateParams")
        self.orthogonal, self.symmetric = ("un", "he") if self.is_complex else ("or", "sy")
        self.adjoint = 2 if self.is_complex else 1

    def choose(self, count, pace=1):
        return self.turn // pace % count

    def info(self, count=1):
        return self.lab.device(np.full(count, 77, np.int32))

    def space(self, name, arguments, label):
        is_x = name.startswith("cusolverDnX")
        sizes = [self.lab.host(np.int64(0), None) for _ in range(1 + is_x)]
        question = self.handle, *expand(arguments, sizes)
        self.lab.call(f"{name}_bufferSize", *question, label=label, vary=False, free=False)
        size, *on_host = (each.read()[0] for each in sizes)
        in_bytes = is_x or name.endswith(("gesv", "gels"))
        work = self.lab.device(np.zeros(size, np.uint8 if in_bytes else self.type), None, False)
        hosts = [(self.lab.host(np.zeros(each, np.uint8), None), each) for each in on_host]
        return [work, size, *(hosts[0] if hosts else ())]

    def call(self, name, *arguments, size=None, infos=1, label="", free=True, vary=True, then=None):
        """`size` has the arguments of the _bufferSize call, where they are others."""
        is_x = name.startswith("X")
        name = f"cusolverDn{'' if is_x else self.letter}{name}"
        label = f"{self.letter * is_x} {label}".strip()
        vary = vary and self.letter in "SZ"
        if any(each is SPACE for each in arguments):
            space = self.space(name, size or arguments, label)
            arguments = expand(arguments, then(*space) if then else [*space, self.info(infos)])
        self.lab.call(name, self.handle, *arguments, label=label, vary=vary, free=free)
        self.name = f"{name} {label}".strip()
        self.turn += 1

    def invariants(self, *arrays):
        self.lab.invariants(self.name, arrays, self.tolerance)

    def values(self, *shape):
        return self.lab.values(self.type, *shape)

    def matrix(self, values, padding=1, is_unique=True):
        leading = len(values) + padding
        tolerance = self.tolerance if is_unique else None
        return self.lab.matrix(values, leading, tolerance=tolerance), leading

    def result(self, rows, columns, **options):
        return self.matrix(np.full((rows, columns), 9, self.type), **options)

    def array(self, count, dtype=None):
        is_exact = np.dtype(dtype or self.type).kind == "i"
        return self.lab.device(
            np.full(count, 9, dtype or self.type), 0 if is_exact else self.tolerance
        )

    def definite(self, n=N):
        values = self.values(n, n)
        return values @ adjoint(values) + np.eye(n, dtype=self.type)

    def triangle(self, values, upper, **options):
        values, n = values.copy(), len(values)
        values[np.tril_indices(n, -1) if upper else np.triu_indices(n, 1)] = np.nan
        return self.matrix(values, **options)

    def cholesky(self):
        h, x = self.params, self.code
        for name in "potrf", "potri", "lauum":
            upper = self.choose(2)
            self.call(name, upper, N, *self.triangle(self.definite(), upper), SPACE)
        upper = self.choose(2)
        self.call("Xpotrf", h, upper, N, x, *self.triangle(self.definite(), upper), x, SPACE)
        upper, unit = self.choose(2), self.choose(2, 2)
        self.call("Xtrtri", upper, unit, N, x, *self.triangle(self.definite(), upper), SPACE)

        def system(upper):
            return self.triangle(self.definite(), upper), self.matrix(self.values(N, SIDES))

        a, b = system(upper)
        self.call("potrs", upper, N, SIDES, *a, *b, self.info())
        a, b = system(1 - upper)
        self.call("Xpotrs", h, 1 - upper, N, SIDES, x, *a, x, *b, self.info())

        # A card uses the other triangle as a workspace.
        members = [self.matrix(self.definite(), is_unique=False)[0] for _ in range(BATCH)]
        pointers = self.lab.pointers(members)
        self.call("potrfBatched", upper, N, pointers, N + 1, self.info(BATCH), BATCH, free=False)
        self.invariants(*((np.triu if upper else np.tril)(unpack(m, N, N, N + 1)) for m in members))
        members = [self.triangle(self.definite(), upper, is_unique=False)[0] for _ in range(BATCH)]
        a = self.lab.pointers(members)
        b = self.lab.pointers([self.matrix(self.values(N, 1))[0] for _ in range(BATCH)])
        self.call("potrsBatched", upper, N, 1, a, N + 1, b, N + 1, self.info(), BATCH)

        indefinite = self.definite()
        indefinite[2, 2] = -1
        a = self.triangle(indefinite, upper, is_unique=False)
        self.call("potrf", upper, N, *a, SPACE, label="indefinite", vary=False, free=False)
        self.invariants(unpack(a[0], N, N, N + 1).diagonal()[:3].real)
        self.call("potrf", upper, 0, None, 1, SPACE, label="empty", vary=False)

    def lu(self):
        h, x = self.params, self.code
        singular = np.tril(self.values(N, N))
        singular[:, 2] = 0
        for label, values, has_pivots in [
            ("tall", self.values(M, N), True),
            ("wide", self.values(N, M), True),
            ("in order", self.values(M, N) + 2 * np.eye(M, N, dtype=self.type), False),
            ("singular", singular, True),
        ]:
            # A card checks none of these numbers, and crashes on some.
            shape = values.shape
            a, options = self.matrix(values), {"label": label, "vary": False}
            pivots = self.array(N, np.int32) if has_pivots else None

            def then(work, _, pivots=pivots):
                return [work, pivots, self.info()]

            self.call("getrf", *shape, *a, SPACE, then=then, **options)
            a, pivots = self.matrix(values), self.array(N, np.int64) if has_pivots else None
            size = h, *shape, x, *a, x, SPACE
            self.call("Xgetrf", h, *shape, x, *a, pivots, x, SPACE, size=size, **options)

        def system(dtype):
            pivots = self.lab.device(np.array([3, 2, 4, 4], dtype))
            return self.matrix(self.definite()), pivots, self.matrix(self.values(N, SIDES))

        a, pivots, b = system(np.int32)
        self.call("getrs", self.choose(3), N, SIDES, *a, pivots, *b, self.info())
        a, pivots, b = system(np.int64)
        self.call("Xgetrs", h, self.choose(3), N, SIDES, x, *a, pivots, x, *b, self.info())
        a, _, b = system(np.int32)
        self.call("getrs", 0, N, SIDES, *a, None, *b, self.info(), label="in order", vary=False)

    def indefinite(self):
        upper, x = self.choose(2), self.code
        values = self.values(N, N)
        a = self.triangle((values + values.T) * (1 - np.eye(N, dtype=self.type)), upper)
        pivots = self.array(N, np.int32)
        self.call("sytrf", upper, N, *a, pivots, SPACE, size=(N, *a, SPACE), free=False)
        factors, pivots = unpack(a[0], N, N, N + 1), np.resize(pivots.read(), N)
        self.lab.free()
        a, b = self.matrix(factors), self.matrix(self.values(N, SIDES))
        wide = self.lab.device(pivots.astype(np.int64))
        self.call("Xsytrs", upper, np.int64(N), SIDES, x, *a, wide, x, *b, SPACE)

    def qr(self):
        h, x = self.params, self.code
        a = self.matrix(self.values(M, N))
        self.call("geqrf", M, N, *a, self.array(N), SPACE, size=(M, N, *a, SPACE))
        self.call("Xgeqrf", h, N, M, x, *self.matrix(self.values(N, M)), x, self.array(N), x, SPACE)
        reflectors, tau = np.linalg.qr(self.values(M, N), "raw")
        a, scales = self.matrix(reflectors.T), self.lab.device(tau[:-1])
        self.call(f"{self.orthogonal}gqr", M, N, N - 1, *a, scales, SPACE)
        for side in 0, 1:
            shape = (SIDES, M) if side else (M, SIDES)
            self.call(
                f"{self.orthogonal}mqr", side, self.choose(2, 2) * self.adjoint, *shape, N,
                *self.matrix(reflectors.T), self.lab.device(tau), *self.matrix(self.values(*shape)),
                SPACE, label=f"side {side}",
            )  # fmt: skip

    def reductions(self):
        def reals():
            return self.array(N, self.real), self.array(N - 1, self.real)

        def scales(count):
            return self.lab.device(self.values(count))

        a = self.matrix(self.values(M, N))
        self.call(
            "gebrd",
            *np.array([M, N]),
            *a,
            *reals(),
            self.array(N),
            self.array(N),
            SPACE,
            size=(M, N, SPACE),
        )
        self.call(
            f"{self.orthogonal}gbr", 0, M, N, N, *self.matrix(self.values(M, N)), scales(N), SPACE
        )
        a = self.matrix(self.values(N, N))
        self.call(f"{self.orthogonal}gbr", 1, N, N, M, *a, scales(N - 1), SPACE, label="right")
        upper = self.choose(2)
        a = self.triangle(self.definite(), upper)
        self.call(f"{self.symmetric}trd", upper, N, *a, *reals(), self.array(N - 1), SPACE)
        side = self.choose(2, 2)
        shape = (SIDES, N) if side else (N, SIDES)
        self.call(
            f"{self.orthogonal}mtr", side, upper, self.choose(2) * self.adjoint, *shape,
            *self.matrix(self.values(N, N)), scales(N - 1), *self.matrix(self.values(*shape)),
            SPACE,
        )  # fmt: skip
        a = self.matrix(self.values(N, N), padding=0)
        self.call(f"{self.orthogonal}gtr", upper, N, *a, scales(N), SPACE)

    def symmetric_problem(self, name, wants_vectors, choice=None):
        """Make whichever arguments the name calls for. `choice` is a range and its bounds."""
        is_x, is_general, batch = (
            name[0] == "X",
            "gv" in name,
            [np.int64(BATCH)] * ("Batched" in name),
        )
        upper, count = self.choose(2), BATCH if batch else 1
        values = np.concatenate([self.definite() for _ in range(count)], axis=1)
        a = (
            self.matrix(values, is_unique=False)
            if batch
            else self.triangle(values, upper, is_unique=False)
        )
        w = self.lab.device(np.full(N * count, 9, self.real), None)
        found = self.lab.host(np.int64(N) if is_x else np.int32(N), None)
        arguments = [self.params] * is_x + [1 + self.choose(3)] * is_general + [wants_vectors]
        arguments += [np.int64(choice[0])] if choice else []
        arguments += [upper, N, *[self.code] * is_x, *a]
        arguments += self.triangle(self.definite(), upper) if is_general else []
        if choice:
            real = ctypes.c_float if self.real == np.float32 else ctypes.c_double
            bound = (lambda value: self.lab.host(self.real.type(value))) if is_x else real
            arguments += [bound(choice[1]), bound(choice[2]), 2, 3, found]
        arguments += [self.real_code, w, self.code, SPACE] if is_x else [w, SPACE]
        arguments += [self.lab.create("cusolverDnCreateSyevjInfo")] * ("vj" in name)
        label = f"job {wants_vectors} {choice[0] if choice else ''}"
        self.call(name, *arguments, *batch, infos=count, label=label, free=False)
        kept = found.read()[0] * count
        vectors = unpack(a[0], N, N * count, N + 1)[:, : kept * wants_vectors]
        self.invariants([kept], w.read()[:kept], abs(vectors), vectors * vectors[:1].conj())

    def eigenvalues(self):
        for name in "evd", "evj", "evjBatched", "gvd", "gvj":
            self.symmetric_problem(f"{self.symmetric}{name}", 1)
        for name in f"{self.symmetric}evd", f"{self.symmetric}evj", "Xsyevd":
            self.symmetric_problem(name, 0)
        for name in "Xsyevd", "XsyevBatched":
            self.symmetric_problem(name, 1)
        for name in f"{self.symmetric}evdx", f"{self.symmetric}gvdx", "Xsyevdx":
            for choice in 1001, 1002, 1003:
                self.symmetric_problem(name, 1, (choice, 1.2, 3.5))

    def general_eigenvalues(self):
        x, whole = self.code, np.result_type(self.type, np.complex64)
        for dtype in dict.fromkeys([whole, np.dtype(self.type)]):
            values = self.values(N, N)
            a, v = self.matrix(values, is_unique=False), self.result(N, N, is_unique=False)
            w = self.lab.device(np.full(N if dtype == whole else 2 * N, 9, dtype), None)
            self.call(
                "Xgeev", self.params, 0, 1, N, x, *a, code(dtype), w, x, None, N, x, *v, x, SPACE,
                label=dtype.name, free=False, vary=False,
            )  # fmt: skip
            found = np.resize(w.read(), N if dtype == whole else 2 * N)
            found = found if dtype == whole else found[:N] + 1j * found[N:]
            vectors = unpack(v[0], N, N, N + 1).astype(whole)
            for i in [] if self.is_complex else np.flatnonzero(found.imag[:-1] > 0):
                vectors[:, i] += 1j * vectors[:, i + 1]
                vectors[:, i + 1] = vectors[:, i].conj()
            is_solved = np.allclose(values @ vectors, vectors * found, atol=self.tolerance)
            self.invariants(np.sort(abs(found)), np.linalg.norm(vectors, axis=0), [is_solved])

    def singular_invariants(self, s, u, v):
        k = min(u.shape[1], v.shape[1])
        self.invariants(abs(u), abs(v), u[:, :k] * np.resize(s.read(), k) @ adjoint(v[:, :k]))

    def singular_values(self):
        h, x, real = self.params, self.code, self.real_code
        for jobs in "AA", "SS", "OS", "AO", "NN":
            for name in "gesvd", "Xgesvd":
                a, s = self.matrix(self.values(M, N), is_unique=False), self.array(N, self.real)
                columns = {"A": M, "N": 0}.get(jobs[0], N)
                u = self.result(M, columns, is_unique=False) if jobs[0] in "AS" else (None, M)
                vt = self.result(N, N, is_unique=False) if jobs[1] in "AS" else (None, N)
                options = {"label": jobs, "free": False, "vary": jobs in ("AA", "NN")}
                letters = map(ord, jobs)
                if name == "gesvd":
                    self.call(
                        name, *letters, M, N, *a, s, *u, *vt, SPACE, size=(M, N, SPACE),
                        then=lambda *space: [*space, None, self.info()], **options,
                    )  # fmt: skip
                else:
                    self.call(
                        name, h, *letters, M, N, x, *a, real, s, x, *u, x, *vt, x, SPACE, **options
                    )
                (u, ldu), (vt, ldvt) = u if u[0] else a, vt if vt[0] else a
                right = adjoint(unpack(vt, N, N, ldvt))[:, :columns]
                self.singular_invariants(s, unpack(u, M, columns, ldu), right)
        a, s = self.matrix(self.values(N, M)), self.array(N, self.real)
        ignored = self.lab.device(np.int32(0), None)
        self.call(
            "gesvd", *map(ord, "NN"), N, M, *a, s, None, N, None, M, SPACE, size=(M, N, SPACE),
            then=lambda *space: [*space, None, ignored], label="wide", vary=False,
        )  # fmt: skip

    def both_sides(self):
        h, x, real = self.params, self.code, self.real_code
        settings = self.lab.create("cusolverDnCreateGesvdjInfo")

        def matrices(m, n, left, right, batch=1):
            a = self.matrix(self.values(m, n * batch), is_unique=False)
            s = self.array(min(left, right) * batch, self.real)
            u, v = (
                self.result(*shape, is_unique=False)
                for shape in [(m, left * batch), (n, right * batch)]
            )
            return a, s, u, v

        def finish(s, u, v, m, n, left, right):
            self.singular_invariants(s, unpack(u[0], m, left, m + 1), unpack(v[0], n, right, n + 1))

        for job, economy, m, n in (1, 0, M, N), (1, 1, N, M), (0, 1, M, N):
            sizes = (m, n, N, N) if economy else (m, n, m, n)
            shown, options = (
                (m, n, sizes[2] * job, sizes[3] * job),
                {"label": f"{job} {economy}", "free": False},
            )
            a, s, u, v = matrices(*sizes)
            self.call("gesvdj", job, economy, m, n, *a, s, *u, *v, SPACE, settings, **options)
            finish(s, u, v, *shown)
            a, s, u, v = matrices(*sizes)
            arguments = h, job, economy, m, n, x, *a, real, s, x, *u, x, *v, x, SPACE
            error = self.lab.host(np.float64(9), None)
            self.call("Xgesvdp", *arguments, error, size=arguments, vary=False, **options)
            finish(s, u, v, *shown)

        a, s, u, v = matrices(M, N, M, N, BATCH)
        self.call(
            "gesvdjBatched", 1, M, N, *a, s, *u, *v, SPACE, settings, BATCH, infos=BATCH, free=False
        )
        self.invariants(abs(u[0].read()), abs(v[0].read()))

        a, s, u, v = matrices(M, N, 2, 2, BATCH)
        strides = [np.int64(each) for each in ((M + 1) * N, 2, (M + 1) * 2, (N + 1) * 2)]
        arguments = 1, 2, M, N, *a, strides[0], s, strides[1], *u, strides[2], *v, strides[3], SPACE
        norms = self.lab.host(np.zeros(BATCH), None)
        self.call(
            "gesvdaStridedBatched", *arguments, norms, BATCH, size=(*arguments, BATCH), infos=BATCH,
            free=False,
        )  # fmt: skip
        self.invariants(abs(u[0].read()), abs(v[0].read()))

        a, s, u, v = matrices(M, N, 2, 2)
        self.call(
            "Xgesvdr", h, *map(ord, "SS"), M, N, 2, 2, 2, x, *a, real, s, x, *u, x, *v, x, SPACE,
            free=False,
        )  # fmt: skip
        finish(s, u, v, M, N, 2, 2)

    def refinement(self):
        def then(work, size):
            return [work, size, self.lab.host(np.int32(9), None), self.info()]

        for low in {"S": "S", "D": "DS", "C": "C", "Z": "ZC"}[self.letter]:
            for name, rows in ("gesv", N), ("gels", M):
                values = self.values(rows, N) + 2 * np.eye(rows, N, dtype=self.type)
                arguments = [M] * (name == "gels") + [
                    N,
                    SIDES,
                    *self.matrix(values, is_unique=False),
                ]
                arguments += [self.array(N, np.int32)] if name == "gesv" else []
                arguments += [*self.matrix(self.values(rows, SIDES)), *self.result(N, SIDES)]
                size = *arguments, None, SPACE
                self.call(
                    f"{low}{name}", *arguments, SPACE, size=size, then=then, vary=low == self.letter
                )

    def sparse(self):
        handle = self.lab.create("cusolverSpCreate")
        properties = self.lab.create("cusparseCreateMatDescr")
        tolerance = (ctypes.c_float if self.letter in "SC" else ctypes.c_double)(1e-6)
        for name in "qr", "chol", "qrHost", "luHost", "cholHost":
            place = self.lab.host if "Host" in name else self.lab.device
            values = np.triu(np.tril(self.definite() + 4 * np.eye(N, dtype=self.type), 1), -1)
            rows, columns = np.nonzero(values)
            offsets = np.searchsorted(rows, np.arange(N + 1))
            self.lab.call(
                f"cusolverSp{self.letter}csrlsv{name}", handle, np.int64(N), np.int64(len(rows)),
                properties, place(values[rows, columns]), place(offsets.astype(np.int32)),
                place(columns.astype(np.int32)), place(self.values(N)), tolerance, 0,
                place(np.zeros(N, self.type)), self.lab.host(np.int32(9)), vary=False,
            )  # fmt: skip
        self.lab.quiet("cusolverSpDestroy", handle)

    def settings(self):
        if self.letter != "S":
            return
        for name in "DeterministicMode", "MathMode":
            self.lab.call(f"cusolverDnGet{name}", self.handle, self.lab.host(np.int32(7)))
        self.lab.call("cusolverDnSetDeterministicMode", self.handle, np.int64(1))
        a, x = self.matrix(self.definite(), is_unique=False), self.code
        size = self.params, 0, N, x, *a, x, SPACE
        self.call(
            "Xpotrf", *size[:-2], code(np.float64), SPACE, size=size, label="mixed", vary=False
        )


PARTS = (
    "cholesky", "lu", "indefinite", "qr", "reductions", "eigenvalues", "general_eigenvalues",
    "singular_values", "both_sides", "refinement", "sparse", "settings",
)  # fmt: skip


def run(lab):
    lab.load("libcusolver.so.12")
    lab.load("libcusparse.so.12")
    handle = lab.create("cusolverDnCreate")
    for part in PARTS:
        for letter in "SDCZ":
            lab.random.seed(ord(letter))
            getattr(Calls(lab, handle, letter), part)()
    lab.quiet("cusolverDnDestroy", handle)
