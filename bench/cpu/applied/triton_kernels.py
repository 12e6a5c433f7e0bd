"""A product, attention and a layer norm, in the shapes that Triton programs commonly take.

Loops have constant bounds, as Triton 3.6's interpreter takes no others under NumPy 2.4.
"""

import triton
import triton.language as tl


@triton.jit
def product(c, a, b, size: tl.constexpr, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    k = tl.arange(0, DEPTH)
    left, right = a + rows * size + k[None, :], b + k[:, None] * size + columns
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, size, DEPTH):
        inside = k < size - start
        total = tl.dot(
            tl.load(left, inside[None, :], 0.0), tl.load(right, inside[:, None], 0.0), total
        )
        left += DEPTH
        right += DEPTH * size
    tl.store(c + rows * size + columns, total.to(tl.float16), (rows < size) & (columns < size))


@triton.jit
def attention(out, q, k, v, length: tl.constexpr, scale, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    KEYS: tl.constexpr = 64
    head, across = tl.program_id(1) * length, tl.arange(0, WIDTH)[None, :]
    own = (head + tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]) * WIDTH + across
    queries = tl.load(q + own)
    top, weight = tl.full((ROWS,), float("-inf"), tl.float32), tl.zeros((ROWS,), tl.float32)
    total = tl.zeros((ROWS, WIDTH), tl.float32)
    for start in range(0, length, KEYS):
        at = (head + start + tl.arange(0, KEYS)[:, None]) * WIDTH + across
        scores = tl.dot(queries, tl.load(k + at).T) * scale
        new_top = tl.maximum(top, tl.max(scores, 1))
        shares, fading = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        total = tl.dot(shares.to(tl.float16), tl.load(v + at), total * fading[:, None])
        top, weight = new_top, weight * fading + tl.sum(shares, 1)
    tl.store(out + own, (total / weight[:, None]).to(tl.float16))


@triton.jit
def layer_norm(out, x, gain, bias, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    inside, at = columns < width, tl.program_id(0) * width + columns
    row = tl.load(x + at, inside, 0.0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row) / width, 0.0)
    scaled = centred * tl.rsqrt(tl.sum(centred * centred) / width + 1e-5)
    result = scaled.to(tl.float16) * tl.load(gain + columns, inside)
    tl.store(out + at, result + tl.load(bias + columns, inside), inside)
