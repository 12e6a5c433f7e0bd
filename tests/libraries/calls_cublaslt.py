"""cublasLtMatmul with each epilogue, order, type and pointer mode, and cublasLtMatrixTransform."""

import ctypes

import numpy as np

CODES = {np.float32: 0, np.float64: 1, np.float16: 2, np.int8: 3, np.complex64: 4, np.int32: 10}
E4M3 = 28
M, N, K, SPACE = 32, 16, 48, 1 << 20
POINTER_MODE, TRANSA, TRANSB, EPILOGUE, BIAS, AUX, AUX_LEADING, A_SCALE = 2, 3, 4, 7, 8, 11, 12, 17
ORDER, BATCH_COUNT, BATCH_STRIDE = 1, 5, 6


def set_attribute(lab, kind, descriptor, attribute, value):
    value = np.array(np.uint64(value.address) if hasattr(value, "address") else value)
    lab.quiet(f"cublasLt{kind}SetAttribute", descriptor, attribute, value.ctypes.data, value.nbytes)


def values(lab, dtype, rows, columns):
    if dtype == E4M3:
        return lab.random.randint(0x20, 0x40, (rows, columns)).astype(np.uint8)
    if np.dtype(dtype).kind == "i":
        return lab.random.randint(-9, 9, (rows, columns)).astype(dtype)
    return lab.values(dtype, rows, columns)


def matrix(lab, dtype, rows, columns, by_rows=False, batch=1, leading=None, tolerance=0):
    inner, outer = (columns, rows) if by_rows else (rows, columns)
    stored = values(lab, dtype, inner, outer * batch)
    code = CODES.get(dtype, dtype)
    layout = lab.create("cublasLtMatrixLayoutCreate", code, rows, columns, leading or inner + 16)
    set_attribute(lab, "MatrixLayout", layout, ORDER, np.int32(by_rows))
    set_attribute(lab, "MatrixLayout", layout, BATCH_COUNT, np.int32(batch))
    set_attribute(lab, "MatrixLayout", layout, BATCH_STRIDE, np.int64((inner + 16) * outer))
    return lab.matrix(stored, inner + 16, tolerance=tolerance), layout


def multiply(lab, handle, label, inputs=np.float32, result=np.float32, scalars=np.float32, **more):
    transa, transb, mode = (more.get(key, 0) for key in ("transa", "transb", "mode"))
    shared = {key: more[key] for key in ("by_rows", "batch") if key in more}
    settings = lab.create("cublasLtMatmulDescCreate", more.get("compute", 68), CODES[scalars])
    plain = {TRANSA: transa, TRANSB: transb, POINTER_MODE: mode, EPILOGUE: more.get("epilogue", 1)}
    for attribute, value in plain.items():
        set_attribute(lab, "MatmulDesc", settings, attribute, np.int32(value))
    for attribute, value in more.get("attributes", {}).items():
        set_attribute(lab, "MatmulDesc", settings, attribute, value)
    alpha = (lab.device if mode else lab.host)(
        np.full(M if mode > 1 else 1, 0.125 if mode else 2, scalars)
    )
    beta = (lab.device if mode in (1, 2) else lab.host)(
        np.full(M if mode == 2 else 1, more.get("epilogue") not in (152, 208), scalars)
    )
    a = matrix(lab, inputs, *[M, K][:: -1 if transa else 1], **shared | more.get("a", {}))
    b = matrix(lab, inputs, *[more.get("k", K), N][:: -1 if transb else 1], **shared)
    c = matrix(lab, result, M, N, **shared)
    d = matrix(lab, result, M, N, **shared, tolerance=2e-3 if "epilogue" in more else 0)
    space = lab.device(np.zeros(SPACE, np.uint8), None, False)
    lab.call(
        "cublasLtMatmul", handle, settings, alpha, *a, *b, beta, *c, *d, None, space,
        np.int64(SPACE), None, label=label, vary=False,
    )  # fmt: skip
    lab.quiet("cublasLtMatmulDescDestroy", settings)


def epilogues(lab, handle):
    for epilogue in 2, 4, 6, 32, 36, 130, 134, 160, 164, 136, 152, 192, 208, 256, 512:
        attributes = {}
        if epilogue & (4 | 16 | 256 | 512):
            bias = lab.values(np.float16, N if epilogue == 512 else M)
            attributes[BIAS] = lab.device(bias)
        if epilogue & 128 and epilogue & (2 | 8):
            mask = lab.random.randint(0, 256, (M // 8, N)).astype(np.uint8)
            mask = lab.device(np.pad(mask, [(0, 12), (0, 0)]), None, False)
            attributes |= {AUX: mask, AUX_LEADING: np.int64(128)}
        elif epilogue & 128:
            attributes |= {
                AUX: lab.matrix(lab.values(np.float16, M, N), M),
                AUX_LEADING: np.int64(M),
            }
        multiply(
            lab, handle, f"epilogue {epilogue}", np.float16, np.float16, epilogue=epilogue,
            attributes=attributes, transb=epilogue == 512, transa=epilogue in (152, 208),
        )  # fmt: skip


def transform(lab, handle):
    settings = lab.create("cublasLtMatrixTransformDescCreate", 0)
    set_attribute(lab, "MatrixTransformDesc", settings, 2, np.int32(1))
    first = lab.host(np.float32(2)), *matrix(lab, np.float32, N, M)
    second = lab.host(np.float32(3)), *matrix(lab, np.float32, M, N, by_rows=True)
    result = matrix(lab, np.float32, M, N, by_rows=True)
    lab.call("cublasLtMatrixTransform", handle, settings, *first, *second, *result, None)


def attributes(lab, handle):
    layout = lab.create("cublasLtMatrixLayoutCreate", 0, 4, 4, 4)
    settings = lab.create("cublasLtMatmulDescCreate", 68, 0)
    preference = lab.create("cublasLtMatmulPreferenceCreate")
    for kind, made, numbers in [
        ("MatrixLayout", layout, range(9)),
        ("MatmulDesc", settings, [*range(9), *range(10, 16), *range(17, 27)]),
    ]:
        for number in map(np.int64, numbers):
            size, name = ctypes.c_size_t(), f"cublasLt{kind}GetAttribute"
            lab.quiet(name, made, number, None, 0, ctypes.byref(size))
            answers = lab.host(np.int64(99)), np.int64(size.value), lab.host(np.int64(99))
            lab.call(name, made, number, *answers, label=str(number), vary=False)
    wide = lab.host(np.int64(1)), np.int64(8)
    lab.call("cublasLtMatmulDescSetAttribute", settings, np.int64(TRANSA), *wide, label="too wide")
    choice, count = lab.host(np.zeros(96, np.uint8), None), lab.host(np.int32(0))
    lab.call(
        "cublasLtMatmulAlgoGetHeuristic",
        handle,
        settings,
        *[layout] * 4,
        preference,
        1,
        choice,
        count,
    )
    lab.call("cublasLtMatrixLayoutDestroy", None, label="of null")


def run(lab):
    lab.load("libcublasLt.so.13")
    handle = lab.create("cublasLtCreate")
    multiply(lab, handle, "plain")
    multiply(lab, handle, "transposed", transa=1, transb=1)
    multiply(lab, handle, "by rows", by_rows=True, transb=1)
    multiply(lab, handle, "in a batch", batch=3)
    multiply(lab, handle, "double", np.float64, np.float64, np.float64, compute=70)
    multiply(lab, handle, "half", np.float16, np.float32)
    multiply(lab, handle, "complex", *[np.complex64] * 3, transa=2)
    multiply(lab, handle, "integer", np.int8, np.int32, np.int32, compute=72, transa=1)
    scale = {A_SCALE: lab.device(np.float32(0.5))}
    multiply(lab, handle, "fp8", E4M3, np.float16, transa=1, attributes=scale)
    for mode in 1, 4:
        multiply(
            lab, handle, f"pointer mode {mode}", np.int8, np.int8, compute=72, transa=1, mode=mode
        )
    epilogues(lab, handle)
    transform(lab, handle)
    if lab.mode == "short":
        return
    multiply(lab, handle, "with two values of k", k=K + 16)
    multiply(lab, handle, "with a short ld", a={"leading": M - 16})
    multiply(lab, handle, "with two batch counts", batch=2, a={"batch": 3})
    multiply(lab, handle, "with one A for a batch", batch=2, a={"batch": 1})
    multiply(lab, handle, "with the wrong compute type", compute=70, scalars=np.float64)
    multiply(lab, handle, "with the wrong scale type", scalars=np.float64)
    multiply(lab, handle, "with no bias", epilogue=4)
    multiply(lab, handle, "fp8 untransposed", E4M3, np.float16)
    attributes(lab, handle)
