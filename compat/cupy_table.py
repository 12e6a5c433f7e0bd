"""The functions that cupy_functions.py runs.

A use takes the function `f`, from either library, and `d`, which makes its data. Where a result is
not unique, the use gives what must be the same.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

# NumPy's letters for types.
REAL, FLOATS, ORDERED, ALL, INTEGERS = "fd", "fdFD", "fdil", "fdFDil", "ilB"


@dataclass
class Use:
    call: Callable
    types: str
    most_types: int
    twin: str | None
    tolerance: float | None

    def choose_types(self, turn):
        first = turn % len(self.types)
        return (self.types[first:] + self.types[:first])[: self.most_types]


USES = defaultdict(list)


def add(module, names, types, call, *, twin=None, tolerance=None):
    """Each type of a function costs a compilation, unless one of NVIDIA's libraries computes it."""
    is_library = any(word in module for word in ("linalg", "lapack", "cusolver", "sparse", "fft"))
    for name in names.split():
        USES[f"{module}.{name}"].append(Use(call, types, 4 if is_library else 2, twin, tolerance))


def adjoint(matrix):
    return matrix.conj().swapaxes(-1, -2)


# ---- Linear algebra ----


def svd(f, a, **options):
    u, s, vh = f(a, **options)
    k = s.shape[-1]
    return s, u[..., :k] * s[..., None, :] @ vh[..., :k, :], adjoint(u) @ u, vh @ adjoint(vh)


def qr(f, a, mode):
    q, r = f(a, mode)
    return q @ r, abs(r), adjoint(q) @ q


def eigen(f, d, a):
    w, v = f(a)
    return d.xp.sort(abs(w)), a @ v - v * w[..., None, :], (abs(v) ** 2).sum(-2)


def lu_solve(f, d):
    factors = scipy.linalg.lu_factor(d.values(6, 6) + 3 * np.eye(6, dtype=d.dtype))
    return f(tuple(map(d.xp.asarray, factors)), d(6, 2), trans=1)


def gesv(f, d):
    """One form returns the solution, and the other leaves it in place of the right side."""
    a, b = d.regular(6, 6).copy("F"), d(6, 2).copy("F")
    x = f(a, b)
    return b if x is None else x


def gels(f, d):
    result = f(d.regular(7, 4), d(7, 2))
    return result[0] if isinstance(result, tuple) else result


LINALG = "cupy.linalg"
add(LINALG, "inv det slogdet", FLOATS, lambda f, d: (f(d.regular(6, 6)), f(d.regular(3, 4, 4))))
add(
    LINALG,
    "solve",
    FLOATS,
    lambda f, d: (f(d.regular(6, 6), d(6)), f(d.regular(2, 5, 5), d(2, 5, 3))),
)
add(LINALG, "solve", "d", lambda f, d: f(d.regular(300, 300), d(300, 2)))
add(LINALG, "cholesky eigvalsh", FLOATS, lambda f, d: (f(d.definite(6, 6)), f(d.definite(3, 4, 4))))
add(LINALG, "eigh", FLOATS, lambda f, d: [eigen(f, d, d.definite(*s)) for s in [(6, 6), (2, 4, 4)]])
add(LINALG, "eig", FLOATS, lambda f, d: [eigen(f, d, d(*s)) for s in [(6, 6), (2, 4, 4)]])
add(LINALG, "eigvals", FLOATS, lambda f, d: d.xp.sort(abs(f(d(6, 6)))))
add(
    LINALG,
    "svd",
    FLOATS,
    lambda f, d: [svd(f, d(*s)) for s in [(7, 4), (4, 7), (2, 5, 3), (2, 34, 3)]],
)
add(
    LINALG,
    "svd",
    FLOATS,
    lambda f, d: (svd(f, d(7, 4), full_matrices=False), f(d(4, 7), compute_uv=False)),
)
add(
    LINALG,
    "qr",
    FLOATS,
    lambda f, d: [
        qr(f, d(*s), m) for s in [(7, 4), (4, 7), (2, 5, 3)] for m in ("reduced", "complete")
    ],
)
add(LINALG, "pinv", FLOATS, lambda f, d: (f(d.regular(7, 4)), f(d.regular(2, 3, 5))))
add(LINALG, "lstsq", FLOATS, lambda f, d: f(d.regular(7, 4), d(7, 2), rcond=None))
add(LINALG, "matrix_rank cond", FLOATS, lambda f, d: f(d.regular(5, 5)))
add(LINALG, "norm", FLOATS, lambda f, d: (f(d(9)), f(d(5, 4), 2), f(d(5, 4), "nuc")))
add(LINALG, "matrix_power", FLOATS, lambda f, d: (f(d(5, 5), 3), f(d.regular(5, 5), -2)))
add(LINALG, "tensorinv", REAL, lambda f, d: f(d.regular(6, 6).reshape(2, 3, 6)))
add(LINALG, "tensorsolve", REAL, lambda f, d: f(d.regular(6, 6).reshape(2, 3, 6), d(2, 3)))

SCIPY_LINALG = "cupyx.scipy.linalg"
add(SCIPY_LINALG, "lu_factor lu expm", FLOATS, lambda f, d: f(d(6, 6)))
add(SCIPY_LINALG, "lu_solve", FLOATS, lu_solve)
add(SCIPY_LINALG, "solve_triangular", FLOATS, lambda f, d: f(d.regular(6, 6), d(6, 2), lower=True))
add(SCIPY_LINALG, "toeplitz circulant hankel", "d", lambda f, d: f(d(5)))
add(SCIPY_LINALG, "block_diag khatri_rao", "d", lambda f, d: f(d(2, 3), d(4, 3)))

SOLVE = "numpy.linalg.solve"
for module in "cupyx.lapack", "cupyx.cusolver":
    add(module, "gesv", FLOATS, gesv, twin=SOLVE)
    add(module, "gels", FLOATS, gels, twin="numpy.linalg.lstsq")
add(
    "cupyx.lapack",
    "posv",
    FLOATS,
    lambda f, d: (f(d.definite(6, 6), d(6, 2)), f(d.definite(2, 4, 4), d(2, 4, 1))),
    twin=SOLVE,
)
add("cupyx.linalg", "invh", FLOATS, lambda f, d: f(d.definite(6, 6)), twin="numpy.linalg.inv")
add(
    "cupyx.cusolver",
    "syevj",
    FLOATS,
    lambda f, d: eigen(f, d, d.definite(6, 6)),
    twin="numpy.linalg.eigh",
)
add(
    "cupyx.cusolver",
    "gesvdj gesvda",
    FLOATS,
    lambda f, d: f(d.regular(6, 4), compute_uv=False),
    twin="numpy.linalg.svd",
    tolerance=1e-4,
)

# ---- Sparse matrices ----


def arithmetic(f, d):
    a, b = f(d.sparse(7, 9)), f(d.sparse(9, 7))
    return a @ d(9), a @ d(9, 3), d(2, 7) @ a, a @ b, a + b.T, a - 2 * a, a.multiply(b.T), a.sum(0)


def conversions(f, d):
    a = f(d.sparse(7, 9).toarray())
    return a, a.tocsr(), a.tocsc(), a.tocoo(), a.T.tocsr(), a.toarray(order="F"), a.nnz


def from_entries(f, d):
    a = f((d(30), (d.indices(7, 30), d.indices(9, 30))), shape=(7, 9)).tocsr()
    a.data[::3] = 0
    a.eliminate_zeros()
    return a, a.nnz, a[2:5], a[:, ::2], a.diagonal()


SPARSE = "cupyx.scipy.sparse"
for use in arithmetic, conversions, from_entries:
    add(SPARSE, "csr_matrix csc_matrix coo_matrix", FLOATS, use)
add(SPARSE, "hstack vstack", "d", lambda f, d: f([d.sparse(4, 4), d.sparse(4, 4, "coo")]).tocsr())
add(SPARSE, "kron", "d", lambda f, d: f(d.sparse(3, 4), d.sparse(4, 2), "csr"))
add(SPARSE, "tril triu", "d", lambda f, d: f(d.sparse(6, 7), format="csr"))
add(SPARSE, "diags", "d", lambda f, d: f([d(5), d(4)], [0, 1]) @ d(5))
add(SPARSE, "identity", "d", lambda f, d: f(5, format="csc") @ d(5, 2))

SPARSE_LINALG = "cupyx.scipy.sparse.linalg"
add(SPARSE_LINALG, "spsolve", FLOATS, lambda f, d: f(d.sparse(9, 9, is_definite=True), d(9)))
add(
    SPARSE_LINALG,
    "spsolve_triangular",
    FLOATS,
    lambda f, d: f(
        d.sparse_module.tril(d.sparse(9, 9, is_definite=True), format="csr"), d(9, 2).copy()
    ),
)
add(
    SPARSE_LINALG,
    "splu spilu",
    REAL,
    lambda f, d: f(d.sparse(9, 9, "csc", True)).solve(d(9)),
    tolerance=1e-3,
)
# These give the right side to cuBLAS as if it had no stride.
add(
    SPARSE_LINALG,
    "cg cgs gmres minres lsqr lsmr",
    REAL,
    lambda f, d: f(d.sparse(9, 9, is_definite=True), d(9).copy())[0],
    tolerance=1e-3,
)
add(
    SPARSE_LINALG,
    "eigsh",
    "fD",
    lambda f, d: d.xp.sort(f(d.sparse(40, 40, is_definite=True), 3)[0]),
    tolerance=1e-4,
)
add(SPARSE_LINALG, "svds", "d", lambda f, d: d.xp.sort(f(d.sparse(50, 40), 3)[1]), tolerance=1e-6)
add(SPARSE_LINALG, "norm", "fD", lambda f, d: f(d.sparse(7, 9)))

# ---- Transforms ----

for module in "cupy.fft", "cupyx.scipy.fft":
    add(
        module,
        "fft ifft irfft hfft",
        FLOATS,
        lambda f, d: (f(d(30)), f(d(5, 14), 16), f(d(7, 4), axis=0)),
    )
    add(
        module,
        "fft2 ifft2 fftn ifftn irfft2 irfftn",
        FLOATS,
        lambda f, d: (f(d(6, 10)), f(d(3, 5, 8), norm="ortho")),
    )
    add(module, "rfft ihfft rfft2 rfftn", REAL, lambda f, d: (f(d(6, 11)), f(d(3, 5, 8))))
add("cupy.fft", "fftshift ifftshift", "f", lambda f, d: f(d(5, 6)))
add("cupy.fft", "fftfreq rfftfreq", "d", lambda f, d: f(9, 0.1))
add("cupyx.scipy.fft", "dct idct dst dctn", REAL, lambda f, d: f(d(5, 12)))

# ---- Random numbers: the generators differ, so their distributions are compared ----


def moments(d, draw):
    d.xp.random.seed(7)
    values = draw()
    values = values.get() if hasattr(values, "get") else values
    return values.mean(0), values.std(0)


def add_random(names, *parameters):
    add(
        "cupy.random",
        names,
        "d",
        lambda f, d: moments(d, lambda: f(*parameters, size=40_000)),
        tolerance=0.04,
    )


add_random("random standard_normal standard_exponential laplace logistic gumbel rayleigh")
add_random("uniform normal randint beta gamma", 2, 5)
add_random("exponential poisson chisquare weibull choice", 4)
add_random("binomial", 10, 0.3)
add_random("lognormal", 0, 0.3)
add_random("geometric", 0.4)
add("cupy.random", "rand randn", "d", lambda f, d: moments(d, lambda: f(20_000, 2)), tolerance=0.04)
add("cupy.random", "permutation", "l", lambda f, d: d.xp.sort(f(100)))
add(
    "cupy.random",
    "default_rng",
    REAL,
    lambda f, d: moments(d, lambda: f(1).standard_normal(20_000, d.dtype)),
    tolerance=0.04,
)

# ---- Arrays ----

add(
    "cupy",
    "dot matmul",
    "efdFDl",
    lambda f, d: (f(d(5, 7), d(7, 3)), f(d(5, 7), d(7)), f(d(2, 4, 3), d(2, 3, 5))),
)
add("cupy", "inner vdot kron tensordot", FLOATS, lambda f, d: f(d(4, 5), d(4, 5)))
add(
    "cupy",
    "einsum",
    FLOATS,
    lambda f, d: (f("bij,bkj->bik", d(2, 3, 4), d(2, 5, 4)), f("ii", d(4, 4))),
)
add("cupy", "outer convolve correlate", FLOATS, lambda f, d: f(d(20), d(6)))
add("cupy", "cov corrcoef", REAL, lambda f, d: f(d(4, 30)))
add("cupy", "polyfit", "d", lambda f, d: f(d(20), d(20), 2))
add(
    "cupy", "exp log sqrt sin tanh arcsin square reciprocal sign", "efdFD", lambda f, d: f(d(9, 11))
)
add("cupy", "floor log1p cbrt absolute", REAL, lambda f, d: f(d(9, 11)))
add("cupy", "add multiply true_divide power", ALL, lambda f, d: f(d(9, 11), d(11)))
add("cupy", "maximum arctan2 less floor_divide", ORDERED, lambda f, d: f(d(9, 11), d(9, 1)))
add("cupy", "bitwise_xor gcd", INTEGERS, lambda f, d: f(d(9, 11), d(9, 11)))
add("cupy", "sum mean cumsum cumprod", ALL, lambda f, d: (f(d(3, 4)), f(d(5, 6), axis=0)))
add(
    "cupy",
    "prod max argmin std median nansum count_nonzero any",
    ORDERED,
    lambda f, d: (f(d(3, 4)), f(d(5, 6), axis=1)),
)
add("cupy", "sum max", REAL, lambda f, d: f(d(300, 400)))
add("cupy", "sort unique flip diff tril trace nonzero gradient", ORDERED, lambda f, d: f(d(9, 11)))
add("cupy", "argsort", REAL, lambda f, d: f(d(9, 11)))
add("cupy", "percentile roll repeat tile pad", ORDERED, lambda f, d: f(d(9, 11), 3))
add("cupy", "concatenate stack", ALL, lambda f, d: f([d(4, 5), d(4, 5)], axis=1))
add("cupy", "take", ALL, lambda f, d: f(d(9, 11), d.indices(9, 20), axis=0))
add("cupy", "where", ALL, lambda f, d: f(d.indices(2, 11), d(9, 11), d(11)))
add("cupy", "clip", REAL, lambda f, d: f(d(9, 11), 0.3, 0.6))
add("cupy", "histogram", REAL, lambda f, d: f(d(200), 8, (0, 1)))
add("cupy", "bincount", "il", lambda f, d: f(d(200)))
add("cupy", "isin", "il", lambda f, d: f(d(30), d(4)))
add("cupy", "searchsorted", ORDERED, lambda f, d: f(d.xp.sort(d(30)), d(9)))
add("cupy", "interp", REAL, lambda f, d: f(d(9), d.xp.sort(d(30)), d(30)), tolerance=1e-4)

# ---- The rest of SciPy ----

add(
    "cupyx.scipy.special",
    "erf gammaln expit ndtri i0 digamma logsumexp softmax",
    REAL,
    lambda f, d: f(d(9, 11)),
)
add(
    "cupyx.scipy.ndimage",
    "gaussian_filter uniform_filter median_filter zoom",
    REAL,
    lambda f, d: f(d(12, 14), 2),
)
add("cupyx.scipy.ndimage", "sobel laplace", REAL, lambda f, d: f(d(12, 14)))
add("cupyx.scipy.ndimage", "convolve", REAL, lambda f, d: f(d(12, 14), d(3, 3)))
add("cupyx.scipy.ndimage", "label binary_erosion", "f", lambda f, d: f(d(12, 14) > 0.4))
add("cupyx.scipy.signal", "fftconvolve convolve2d", FLOATS, lambda f, d: f(d(12, 14), d(3, 4)))
add("cupyx.scipy.signal", "hilbert detrend", REAL, lambda f, d: f(d(3, 20)))
add("cupyx.scipy.stats", "zscore entropy", REAL, lambda f, d: f(d(9, 11)))
add(
    "cupyx.scipy.interpolate",
    "CubicSpline make_interp_spline",
    "d",
    lambda f, d: f(d.xp.arange(9.0), d(9))(8 * d(20)),
)
