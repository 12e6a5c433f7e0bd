"""cuFFT's transforms in each type, rank and layout, and each way to make a plan."""

import ctypes

import numpy as np

TYPES = {
    "C2C": (0x29, np.complex64, np.complex64),
    "R2C": (0x2A, np.float32, np.complex64),
    "C2R": (0x2C, np.complex64, np.float32),
    "Z2Z": (0x69, np.complex128, np.complex128),
    "D2Z": (0x6A, np.float64, np.complex128),
    "Z2D": (0x6C, np.complex128, np.float64),
}
# The lengths, the batch, and for each side its embedding, stride and distance.
SHAPES = [
    ([8], 3, None),
    ([1], 2, None),
    ([105], 2, None),
    ([131], 1, None),
    ([40000], 1, None),
    ([4, 6], 2, None),
    ([53, 5], 1, None),
    ([2, 3, 4], 2, None),
    ([8], 3, [([8], 3, 1), ([8], 3, 1)]),
    ([7], 2, [([7], 2, 40), ([7], 3, 50)]),
    ([4, 6], 2, [([5, 8], 2, 90), ([6, 9], 1, 70)]),
    ([3, 2, 5], 2, [([3, 3, 6], 1, 60), ([3, 2, 5], 2, 64)]),
]


def places(lengths, batch, layout):
    embed, stride, distance = layout
    indices = np.indices(lengths)
    inside = sum(each * int(np.prod(embed[axis + 1 :])) for axis, each in enumerate(indices))
    return np.add.outer(np.arange(batch) * distance, inside * stride)


def side(lab, name, index, lengths, batch, layouts, is_in_place):
    """An array that has just its elements, and NaN between them."""
    dtype, other = TYPES[name][1 + index], TYPES[name][2 - index]
    half = [*lengths[:-1], lengths[-1] // 2 + 1]
    is_half = dtype != other and np.dtype(dtype).kind == "c"
    shape = embed = half if is_half else lengths
    if dtype != other and is_in_place and not is_half:
        embed = [*half[:-1], 2 * half[-1]]
    at = places(shape, batch, layouts[index] if layouts else (embed, 1, int(np.prod(embed))))
    array = np.full(at.max() + 1, np.nan, dtype)
    if index == 0 and is_half:
        signal = lab.values(np.float64, batch, *lengths)
        array[at] = np.fft.rfftn(signal, axes=range(1, signal.ndim))
    elif index == 0:
        array[at] = lab.values(dtype, *at.shape)
    return array


def integers(values, dtype=ctypes.c_int):
    return values and (dtype * len(values))(*values)


def many(lengths, layouts, dtype=ctypes.c_int):
    sides = [(integers(e, dtype), s, d) for e, s, d in layouts or [(None, 1, 0)] * 2]
    return (len(lengths), integers(lengths, dtype), *sides[0]), sides[1]


def new_handle(lab):
    handle = ctypes.c_int()
    lab.quiet("cufftCreate", ctypes.byref(handle))
    return handle


def transform(lab, name, lengths, batch, layouts, is_in_place):
    plan, (first, second) = ctypes.c_int(), many(lengths, layouts)
    lab.quiet("cufftPlanMany", ctypes.byref(plan), *first, *second, TYPES[name][0], batch)
    source, result = (side(lab, name, i, lengths, batch, layouts, is_in_place) for i in (0, 1))
    # A card may leave anything in the input of a transform to reals, and in its padding.
    is_to_reals = result.dtype.kind == "f"
    if is_in_place:
        source = np.pad(source, (0, max(result.nbytes - source.nbytes, 0) // source.itemsize))
    data = lab.device(source, None if is_to_reals and not is_in_place else 0)
    output = data if is_in_place else lab.device(result)
    direction = [(-1, 1)[batch % 2]] if source.dtype == result.dtype else []
    label = f"{lengths} {batch}{' strided' * bool(layouts)}{' in place' * is_in_place}"
    lab.call(f"cufftExec{name}", plan, data, output, *direction, label=label, vary=batch == 3)
    lab.quiet("cufftDestroy", plan)


def typed(lab):
    half, complex_half, size = 2, 6, ctypes.c_size_t()
    (rank, *first), second = many([4, 8], None, ctypes.c_int64)
    for label, source, result, direction in (
        ("complex", complex_half, complex_half, 1),
        ("real", half, complex_half, -1),
    ):
        plan = new_handle(lab)
        layouts = *first, source, *second, result
        lab.quiet("cufftXtMakePlanMany", plan, rank, *layouts, 2, ctypes.byref(size), complex_half)
        data = lab.device(lab.values(np.float16, 128 if label == "complex" else 64), 0, False)
        output = lab.device(np.zeros(128 if label == "complex" else 80, np.float16))
        lab.call("cufftXtExec", plan, data, output, direction, label=label)
        lab.quiet("cufftDestroy", plan)


def own_work_area(lab):
    plan, size = new_handle(lab), ctypes.c_size_t()
    lab.quiet("cufftSetAutoAllocation", plan, 0)
    lab.quiet("cufftMakePlan1d", plan, 1 << 16, 0x29, 1, ctypes.byref(size))
    lab.record("cufftExecC2C area size", [0, size.value])
    for label in ("with no work area", "with a work area"):
        data = lab.device(lab.values(np.complex64, 1 << 16))
        if label == "with a work area":
            lab.quiet("cufftSetWorkArea", plan, lab.device(np.zeros(size.value, np.uint8), None))
        lab.call("cufftExecC2C", plan, data, data, -1, label=label, vary=False)
    lab.quiet("cufftDestroy", plan)


def plans(lab):
    """Only the statuses of these are recorded."""
    size, kind = ctypes.byref(ctypes.c_size_t()), 0x29
    layouts = [([5, 8], 2, 90), ([6, 9], 1, 70)]
    (_, *first), second = many([4, 6], layouts)
    forms = {
        "1d": (8, kind, 2),
        "2d": (8, 4, kind),
        "3d": (8, 4, 3, kind),
        "Many": (2, *first, *second, kind, 2),
    }
    for form, arguments in forms.items():
        lab.call(f"cufftPlan{form}", ctypes.byref(ctypes.c_int()), *arguments)
        lab.call(f"cufftEstimate{form}", *arguments, size)
        lab.call(f"cufftGetSize{form}", new_handle(lab), *arguments, size)
        lab.call(f"cufftMakePlan{form}", new_handle(lab), *arguments, size)
    first, second = many([4, 8], layouts, ctypes.c_int64)
    lab.call("cufftGetSizeMany64", new_handle(lab), *first, *second, kind, 2, size)
    fixed = np.int64(4)
    lab.call("cufftXtGetSizeMany", new_handle(lab), *first, 4, *second, 4, 2, size, fixed)
    lab.call("cufftSetPlanPropertyInt64", new_handle(lab), 2, np.int64(1))
    lab.call("cufftDestroy", 1 << 20)


def run(lab):
    lab.load("libcufft.so.12")
    for name in TYPES:
        for lengths, batch, layouts in SHAPES[:: 1 if name.count("Z") == 0 else 2]:
            transform(lab, name, lengths, batch, layouts, is_in_place=False)
            if not layouts and (name[-1] in "CZ" or len(lengths) == 1) and lengths[0] < 100:
                transform(lab, name, lengths, batch, layouts, is_in_place=True)
    typed(lab)
    own_work_area(lab)
    if lab.mode == "statuses":
        plans(lab)
