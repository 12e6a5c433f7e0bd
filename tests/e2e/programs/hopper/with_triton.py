"""Triton's products and attention, as written for Hopper. Runs the scenarios named, or all."""

import sys

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
M, N, K = 200, 264, 328


@triton.jit
def by_pointers(a, b, c, M, N, K, k_step, n_step, BM: tl.constexpr, BN: tl.constexpr):
    BK: tl.constexpr = 64
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    columns = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), c.dtype.element_ty)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        left = tl.load(a + rows * K + k[None, :], (rows < M) & (k[None, :] < K), 0.0)
        right = b + k[:, None] * k_step + columns * n_step
        right = tl.load(right, (k[:, None] < K) & (columns < N), 0.0)
        total = tl.dot(left, right, total, out_dtype=total.dtype)
    tl.store(c + rows * N + columns, total, (rows < M) & (columns < N))


@triton.jit
def by_descriptors(a, b, c, K, B: tl.constexpr):
    i, j = tl.program_id(0) * B, tl.program_id(1) * B
    total = tl.zeros((B, B), tl.float32)
    for k in range(0, K, 64):
        total = tl.dot(a.load([i, k]), b.load([k, j]), total)
    c.store([i, j], total)


@triton.jit
def persistent(a, b, c, M, N, K, B: tl.constexpr, SPECIALIZE: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [M, K], [K, 1], [B, 64])
    right = tl.make_tensor_descriptor(b, [N, K], [K, 1], [B, 64])
    out = tl.make_tensor_descriptor(c, [M, N], [N, 1], [B, B])
    across = tl.cdiv(N, B)
    first, end, step = tl.program_id(0), tl.cdiv(M, B) * across, tl.num_programs(0)
    for tile in tl.range(first, end, step, flatten=not SPECIALIZE, warp_specialize=SPECIALIZE):
        i, j = tile // across * B, tile % across * B
        total = tl.zeros((B, B), tl.float32)
        for k in range(tl.cdiv(K, 64)):
            total = tl.dot(left.load([i, k * 64]), right.load([j, k * 64]).T, total)
        out.store([i, j], total.to(tl.float16))


@triton.jit
def attend(q, k, v, out, logs, L, scale, B: tl.constexpr, D: tl.constexpr):
    head, rows = tl.program_id(1) * L, tl.program_id(0) * B + tl.arange(0, B)
    across = tl.arange(0, D)[None, :]
    queries = tl.load(q + (head + rows[:, None]) * D + across)
    top, weight = tl.full((B,), float("-inf"), tl.float32), tl.zeros((B,), tl.float32)
    total = tl.zeros((B, D), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * B, 64):
        columns = start + tl.arange(0, 64)
        at = (head + columns[:, None]) * D + across
        scores = tl.dot(queries, tl.load(k + at).T) * scale
        scores = tl.where(rows[:, None] >= columns[None, :], scores, float("-inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        shares, fading = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        total = tl.dot(shares.to(tl.float16), tl.load(v + at), total * fading[:, None])
        top, weight = new_top, weight * fading + tl.sum(shares, 1)
    tl.store(out + (head + rows[:, None]) * D + across, total / weight[:, None])
    tl.store(logs + head + rows, top + tl.log(weight))


@triton.jit
def attend_backward(q, k, v, d_out, logs, deltas, dq, dk, dv, L, scale, D: tl.constexpr):
    head, columns = tl.program_id(1) * L, tl.program_id(0) * 64 + tl.arange(0, 64)
    across = tl.arange(0, D)[None, :]
    own = (head + columns[:, None]) * D + across
    keys, values = tl.load(k + own), tl.load(v + own)
    d_keys, d_values = tl.zeros((64, D), tl.float32), tl.zeros((64, D), tl.float32)
    for start in range(tl.program_id(0) * 64, L, 64):
        rows = start + tl.arange(0, 64)
        at = (head + rows[:, None]) * D + across
        queries, d_rows = tl.load(q + at), tl.load(d_out + at)
        shares = tl.exp(tl.dot(keys, queries.T) * scale - tl.load(logs + head + rows)[None, :])
        shares = tl.where(rows[None, :] >= columns[:, None], shares, 0.0)
        d_values = tl.dot(shares.to(tl.float16), d_rows, d_values)
        d_shares = tl.dot(values, d_rows.T) - tl.load(deltas + head + rows)[None, :]
        d_scores = (shares * d_shares * scale).to(tl.float16)
        d_keys = tl.dot(d_scores, queries, d_keys)
        tl.atomic_add(dq + at, tl.dot(d_scores.T, keys), sem="relaxed")
    tl.store(dk + own, d_keys)
    tl.store(dv + own, d_values)


def draw(*shape, dtype=torch.float16):
    return (torch.randn(*shape) * (1 if dtype.is_floating_point else 30)).to(dtype)


def compare(name, got, wanted, tolerance):
    error = (got.cpu().double() - wanted).abs().max() / wanted.abs().max()
    print(f"{name}: {error:.1e} {got.cpu().double().abs().sum():.9e}")
    assert error <= tolerance, name


def pointers(dtype=torch.float16, block=(128, 128), tolerance=1e-5, depth=336, **options):
    a, b = draw(M, depth, dtype=dtype), draw(272, depth, dtype=dtype).T
    b = b.contiguous() if dtype.itemsize == 2 else b
    total = torch.float32 if dtype.is_floating_point else torch.int32
    c = torch.empty(M, 272, dtype=total, device="cuda")
    grid = triton.cdiv(M, block[0]), triton.cdiv(272, block[1])
    by_pointers[grid](a.cuda(), b.cuda(), c, M, 272, depth, *b.stride(), *block, **options)
    compare(f"pointers {dtype}", c, a.double() @ b.double(), tolerance)


def other_types():
    pointers(torch.bfloat16, (128, 256), num_warps=8)
    pointers(torch.float32, (64, 64), 3e-3)
    pointers(torch.float8_e4m3fn, (64, 64), 2e-3)
    pointers(torch.int8, (64, 64), 0)


def unaligned():
    pointers(block=(64, 64), depth=70)


def descriptors(**options):
    a, b, c = draw(M, K), draw(K, N), torch.empty(M, N, device="cuda")
    tiles = zip((a.cuda(), b.cuda(), c), ([128, 64], [64, 128], [128, 128]), strict=True)
    by_descriptors[2, 3](
        *(TensorDescriptor.from_tensor(*tile) for tile in tiles), K, 128, **options
    )
    compare("descriptors", c, a.double() @ b.double(), 1e-5)


def clusters():
    descriptors(num_ctas=2)


def persistent_tiles(specialize=False):
    a, b, c = draw(M, K), draw(N, K), torch.empty(M, N, dtype=torch.float16, device="cuda")
    persistent[(2,)](a.cuda(), b.cuda(), c, M, N, K, 128, specialize)
    compare("persistent", c, a.double() @ b.double().T, 1e-3)


def specialized():
    persistent_tiles(specialize=True)


def attention(heads=2, length=256, width=64):
    inputs = [draw(heads, length, width) for _ in range(4)]
    exact = [tensor.double().requires_grad_() for tensor in inputs[:3]]
    wanted = torch.nn.functional.scaled_dot_product_attention(*exact, is_causal=True)
    wanted.backward(inputs[3].double())
    q, k, v, d_out = (tensor.cuda() for tensor in inputs)
    out, logs = torch.empty_like(q), torch.empty(heads, length, device="cuda")
    attend[length // 128, heads](q, k, v, out, logs, length, width**-0.5, 128, width, num_warps=8)
    compare("attention", out, wanted.detach(), 2e-3)
    deltas = (out.float() * d_out).sum(-1)
    gradients = torch.zeros_like(q, dtype=torch.float32), torch.empty_like(k), torch.empty_like(v)
    arguments = q, k, v, d_out, logs, deltas, *gradients, length, width**-0.5, width
    attend_backward[length // 64, heads](*arguments)
    for name, got, tensor in zip("qkv", gradients, exact, strict=True):
        compare(f"gradient of {name}", got, tensor.grad, 2e-3)


EVERY = (
    pointers,
    other_types,
    unaligned,
    descriptors,
    clusters,
    persistent_tiles,
    specialized,
    attention,
)
for scenario in EVERY:
    if scenario.__name__ in sys.argv[1:] or not sys.argv[1:]:
        torch.manual_seed(0)
        scenario()
print("ok")
