import torch
import triton
import triton.language as tl
from scenarios import adapter_calls, main, scenario
from torch.utils import cpp_extension
from triton.tools.tensor_descriptor import TensorDescriptor

EXTENSION = """
#include <ATen/core/Tensor.h>
#include <torch/library.h>

__global__ void fill(float *cells) { cells[threadIdx.x] = 1; }  // BLAME extension

void launch_fill(at::Tensor cells, int64_t threads) {
    fill<<<1, threads>>>(cells.data_ptr<float>());
}

TORCH_LIBRARY(sample, library) { library.def("fill", launch_fill); }
"""


@triton.jit
def double(source, target, count, MASKED: tl.constexpr, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < count
    values = tl.load(source + offsets, mask=inside if MASKED else None)  # BLAME missing_mask
    tl.store(target + offsets, 2 * values, mask=inside)


@scenario
def missing_mask(faulty):
    source, target = torch.ones(100, device="cuda"), torch.empty(100, device="cuda")
    double[(2,)](source, target, 100, not faulty, 64)
    assert target.sum().item() == 200


@triton.jit
def unpack(tiles, target):
    offsets = tl.arange(0, 8)[:, None] * 8 + tl.arange(0, 8)[None, :]
    tl.store(target + offsets, tiles.load([0, 0]))  # BLAME descriptor


@scenario
def descriptor(faulty):
    tiles = TensorDescriptor.from_tensor(torch.ones(8, 8, device="cuda"), [8, 8])
    target = torch.empty(60 if faulty else 64, device="cuda")
    unpack[(1,)](tiles, target)
    assert target[:60].sum().item() == 60


@triton.autotune([triton.Config({"BLOCK": size}) for size in (32, 64)], [], warmup=1, rep=1)
@triton.jit
def add(left, right, total, count, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < count
    both = tl.load(left + offsets, mask=inside) + tl.load(right + offsets, mask=inside)
    tl.store(total + offsets, both, mask=inside)


def enough_blocks(arguments):
    return (triton.cdiv(arguments["count"], arguments["BLOCK"]),)


@scenario
def transposed(faulty):
    """A kernel may take views as rows of elements, as long as they all lie alike."""
    left = torch.arange(96.0, device="cuda").view(8, 12).t()
    right = left.contiguous() if faulty else left * 1
    total = torch.empty_like(right)
    add[enough_blocks](left, right, total, 96)  # BLAME transposed
    assert torch.equal(total, 2 * left)


@triton.jit
def row_sums(matrix, sums, APART: tl.constexpr, WIDTH: tl.constexpr):
    row = tl.program_id(0)
    tl.store(sums + row, tl.sum(tl.load(matrix + row * APART + tl.arange(0, WIDTH))))


@scenario
def sliced(faulty):
    matrix, sums = torch.ones(5, 48, device="cuda")[:, :16], torch.empty(5, device="cuda")
    row_sums[(5,)](matrix, sums, 16 if faulty else matrix.stride(0), 16)  # BLAME sliced
    assert sums.sum().item() == 80


@triton.jit
def clear(cells):
    tl.store(cells + tl.arange(0, 16), 0.0)  # BLAME replaced


@scenario
def replaced(faulty):
    cells = torch.empty(16, device="cuda")
    for length in (16, 16, 16 - faulty):
        cells.data = torch.empty(length, device="cuda")
        clear[(1,)](cells)


@scenario
def restrided(faulty):
    matrix, sums = torch.ones(16, 16, device="cuda"), torch.empty(16, device="cuda")
    for apart in (16, 16, 80 if faulty else 16):
        matrix.resize_(32, 16).fill_(1).as_strided_((6, 16), (apart, 1))
        row_sums[(6,)](matrix, sums, 16, 16)  # BLAME restrided


@scenario
def with_little_python(_):
    cells = torch.nn.Parameter(torch.empty(16, device="cuda"))
    assert adapter_calls(lambda: clear[(1,)](cells)) == ["load"]


@triton.jit
def through_table(table, target):
    tl.store(target, tl.load(tl.load(table).to(tl.pointer_type(tl.float32))))  # BLAME given_back


@scenario
def given_back(faulty):
    target, table = torch.zeros(1, device="cuda"), torch.zeros(1, dtype=torch.int64, device="cuda")
    source = torch.ones(300, device="cuda")
    table.fill_(source.data_ptr())
    if faulty:
        del source
    through_table[(1,)](table, target)
    assert target.item() == 1


@scenario
def extension(faulty):
    cpp_extension.load_inline(
        "sample", "", EXTENSION, is_python_module=False, no_implicit_headers=True
    )
    cells = torch.zeros(10, device="cuda")
    torch.ops.sample.fill(cells, 10 + faulty)
    assert cells.sum().item() == 10


main()
