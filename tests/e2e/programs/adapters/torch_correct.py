"""Correct PyTorch programs. Each compares the device with the CPU, or with a known value."""

import copy
import os
import resource

os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
import pytest
import torch
import torch.nn.functional as F
from scenarios import main, scenario
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

torch.backends.cudnn.allow_tf32 = False


def with_gradients(function, parameters, inputs):
    inputs = [each.detach().requires_grad_(each.is_floating_point()) for each in inputs]
    result = function(*inputs)
    result = result[0] if isinstance(result, tuple) else result
    wanted = [each for each in (*inputs, *parameters) if each.requires_grad]
    weights = torch.arange(result.numel()).cos().view(result.shape).to(result)
    gradients = torch.autograd.grad(result, wanted, weights)
    return [each.float().cpu().to_dense() for each in (result, *gradients)]


def agrees(module, *inputs, dtype=torch.float32, tolerance=1e-4):
    moved = copy.deepcopy(module).to("cuda", dtype)
    on_device = [each.to("cuda", dtype if each.is_floating_point() else None) for each in inputs]
    assert_close(
        with_gradients(moved, moved.parameters(), on_device),
        with_gradients(module, module.parameters(), inputs),
        atol=tolerance,
        rtol=tolerance,
    )
    assert_close(moved.float().cpu().state_dict(), module.state_dict(), atol=tolerance, rtol=0)


@scenario
def layers(_):
    images = torch.randn(2, 3, 8, 8)
    network = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2))
    agrees(network, images)
    agrees(network.eval(), images.contiguous(memory_format=torch.channels_last))
    agrees(nn.RMSNorm(8), images)
    agrees(nn.LayerNorm(8), images, dtype=torch.bfloat16, tolerance=0.1)
    agrees(nn.LogSigmoid(), images)
    agrees(nn.EmbeddingBag(9, 4), torch.tensor([1, 2, 8, 2, 0]), torch.tensor([0, 3]))
    agrees(nn.Embedding(9, 4, sparse=True), torch.tensor([1, 2, 8, 2]))


@scenario
def recurrent(_):
    for kind in (nn.LSTM, nn.GRU, nn.RNN):
        agrees(kind(5, 6, num_layers=2, bidirectional=True), torch.randn(4, 3, 5))
    agrees(nn.LSTMCell(5, 6, bias=False), torch.randn(3, 5))


class Attention(nn.Module):
    def __init__(self, **options):
        super().__init__()
        self.options = options

    def forward(self, query, key, value, bias=None):
        return F.scaled_dot_product_attention(query, key, value, bias, **self.options)


@scenario
def attention(_):
    inputs, half = list(torch.randn(3, 2, 4, 24, 16)), {"dtype": torch.half, "tolerance": 0.02}
    for kind in (SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION):
        with sdpa_kernel([kind, SDPBackend.MATH], set_priority=True):
            agrees(Attention(is_causal=True), *inputs, **half)
    with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH], set_priority=True):
        agrees(Attention(scale=0.5), *inputs, torch.randn(2, 4, 24, 24))
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        shared = [each[:, :2] for each in inputs[1:]]
        agrees(Attention(enable_gqa=True, is_causal=True), inputs[0], *shared, **half)


@scenario
def attention_drops_the_same_weights_both_ways(_):
    """With the identity for values, the result is the weights, and their gradient is known."""
    for kind in (SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION):
        query = torch.randn(1, 1, 16, 16, device="cuda").half()
        value = torch.eye(16, device="cuda").half()[None, None].requires_grad_()
        with sdpa_kernel(kind):
            weights = F.scaled_dot_product_attention(query, query, value, dropout_p=0.5)
        weights.sum().backward()
        assert 64 < (weights == 0).sum() < 192
        assert_close(value.grad[..., 0], weights.sum(-2), atol=0.01, rtol=0.01)


@scenario
def padded_encoder(_):
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    encoder, data = nn.TransformerEncoder(layer, 1).eval(), torch.randn(2, 5, 16)
    padding = torch.arange(5) >= torch.tensor([[3], [5]])
    with torch.no_grad():
        wanted = encoder(data, src_key_padding_mask=padding)
        found = encoder.cuda()(data.cuda(), src_key_padding_mask=padding.cuda())
    assert_close(found.cpu(), wanted, atol=1e-4, rtol=1e-4)


@scenario
def solvers(_):
    matrix = torch.eye(6) * 3 + torch.ones(6, 6)
    assert_close(torch.linalg.inv(matrix.cuda()).cpu(), torch.linalg.inv(matrix))


@scenario
def sparse_bags(_):
    bags = nn.EmbeddingBag(9, 4, sparse=True)
    agrees(bags, torch.tensor([1, 2, 8, 2, 0]), torch.tensor([0, 3]))


@scenario
def traced(_):
    network = nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU()).cuda()
    first, second = torch.randn(2, 1, 1, 8, 8, device="cuda")
    assert_close(torch.jit.trace(network, first)(second), network(second))


@scenario
def graphed_callable(_):
    layer, data = nn.Linear(4, 4).cuda(), torch.ones(2, 4, device="cuda")
    torch.cuda.make_graphed_callables(layer, (data.clone(),))(data).sum().backward()
    assert layer.bias.grad.tolist() == [2] * 4


@scenario
def optimizers(_):
    for kind in (torch.optim.AdamW, torch.optim.SGD):
        for options in ({"fused": True}, {"foreach": True}):
            results = []
            for device in ("cpu", "cuda"):
                weights = [torch.ones(3, size, device=device).requires_grad_() for size in (2, 5)]
                optimizer = kind(weights, lr=0.1, **options)
                for _ in range(3):
                    sum(each.square().sum() for each in weights).backward()
                    optimizer.step()
                results.append([each.cpu() for each in weights])
            assert_close(*results)


@scenario
def numbers_keep_the_dtype(_):
    small, flags = torch.tensor([200, 3], dtype=torch.uint8), torch.tensor([True, False])
    for step in (lambda x: x / 300, lambda x: x * 0.5, lambda x: 2**x, lambda x: x % 7):
        assert_close(step(small.cuda()).cpu(), step(small))
    assert_close((flags.cuda() + 2).cpu(), flags + 2)
    assert (torch.tensor(1.0, device="cuda").half() * 1e-3).dtype == torch.half


@scenario
def generators(_):
    torch.manual_seed(1)
    first, state = torch.randn(50, device="cuda"), torch.cuda.get_rng_state()
    host_state, second = torch.get_rng_state(), torch.randn(50, device="cuda")
    assert not torch.equal(first, second) and torch.equal(host_state, torch.get_rng_state())
    torch.cuda.set_rng_state(state)
    assert torch.equal(second, torch.randn(50, device="cuda"))
    own = torch.Generator("cuda").manual_seed(1)
    assert torch.equal(first, torch.randn(50, device="cuda", generator=own))
    data = torch.ones(200, device="cuda", requires_grad=True)
    dropped = checkpoint(F.dropout, data, use_reentrant=True)
    dropped.sum().backward()
    assert torch.equal(dropped, data.grad) and 50 < dropped.count_nonzero() < 150


@scenario
def refusals(_):
    matrix = torch.ones(2, 2, device="cuda")
    with pytest.raises(RuntimeError, match="at least two devices, cuda:0 and cpu"):
        matrix + matrix.cpu()
    with pytest.raises(RuntimeError, match="mat2 is on cpu"):
        matrix @ matrix.cpu()
    with pytest.raises(NotImplementedError, match="not implemented for 'Long'"):
        matrix.long() @ matrix.long()
    with pytest.raises(RuntimeError, match=r"cuda.FloatTensor\) and weight type \(torch.Float"):
        nn.Conv1d(2, 2, 1, bias=False)(matrix)
    with pytest.raises(RuntimeError, match="same dtype"):
        matrix @ matrix.half()
    assert (matrix * torch.tensor(3.0)).sum().item() == 12


@scenario
def modes(_):
    with torch.device("cuda"), torch.autocast("cuda"), torch.autocast("cpu"):
        assert nn.Linear(4, 4)(torch.ones(2, 4)).dtype == torch.half
        with torch.autocast("cuda", enabled=False):
            third = torch.full((1, 1), 1 / 3)
            assert (third @ torch.ones(1, 1)).item() == third.item()
    with torch.inference_mode():
        assert torch.ones(3, device="cuda").add_(1).sum().item() == 6
    each = torch.vmap(torch.func.grad(lambda x: x.square().sum()))(torch.ones(2, 3, device="cuda"))
    assert each.tolist() == [[2] * 3] * 2


@scenario
def unwritten_parts_that_are_never_used(_):
    scratch, ones = torch.empty(4, 4, device="cuda"), torch.ones(4, 4, device="cuda")
    assert torch.addmm(scratch, ones, ones, beta=0).sum().item() == 64
    assert torch.where(ones > 0, ones, scratch).sum().item() == 16
    scratch[0] = 1
    assert scratch.clone().flip(0)[3].sum().item() == 4
    assert scratch.masked_fill(ones.cumsum(0) > 1, 0).sum().item() == 4
    index = torch.zeros(4, 4, dtype=torch.int64, device="cuda")
    top = torch.empty(1, 4, device="cuda").scatter_reduce_(
        0, index, ones, "amax", include_self=False
    )
    assert top.sum().item() == 4


@scenario
def captured_training(_):
    def train(is_captured):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Conv1d(2, 3, 2), nn.BatchNorm1d(3), nn.Linear(3, 2)).cuda()
        optimizer = torch.optim.Adam(model.parameters(), 0.01, capturable=True)
        data = torch.linspace(0, 1, 32, device="cuda").view(4, 2, 4)

        def step():
            optimizer.zero_grad()
            (loss := model(data).square().mean()).backward()
            optimizer.step()
            return loss.detach()

        side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            step()
        torch.cuda.current_stream().wait_stream(side)
        if is_captured:
            with torch.cuda.graph(graph):
                loss = step()
        for _ in range(3):
            data.mul_(1.5)
            loss = (graph.replay(), loss)[1] if is_captured else step()
        return loss.item()

    assert train(True) == pytest.approx(train(False), rel=1e-3)


@scenario
def each_replay_draws_anew(_):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        first, second = torch.rand(9, device="cuda"), torch.rand(9, device="cuda")
    draws = {tuple(each.tolist()) for _ in range(2) for each in (graph.replay(), first, second)[1:]}
    assert len(draws) == 4


@scenario
def loader(_):
    batches = DataLoader(torch.arange(64.0), batch_size=8, num_workers=1, pin_memory=True)
    assert sum(each.cuda(non_blocking=True).sum() for each in batches).item() == 2016


@scenario
def several_devices(_):
    last = torch.device("cuda", torch.cuda.device_count() - 1)
    data = torch.arange(6.0, device="cuda").view(2, 3).requires_grad_()
    (data.t().to(last, torch.double) * 2).sum().backward()
    assert data.grad.tolist() == [[2] * 3] * 2
    assert nn.DataParallel(nn.Linear(3, 1).cuda())(data).shape == (2, 1)
    if last.index:
        with pytest.raises(RuntimeError, match="two devices"):
            data + data.to(last)


@scenario
def untouched_memory(_):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for make in (torch.empty, torch.zeros):
        large = make(5 << 30, dtype=torch.int16, device="cuda")
        large[-4:] = 1
        assert large[-4:].sum().item() == 4
        del large
    if "PYTORCH_ALLOC_CONF" not in os.environ:
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 200_000
    torch.cuda.empty_cache()


@scenario
def compiled(_):
    def step(data, weights):
        hidden = (data @ weights).relu()
        print(end="")  # A graph break.
        return F.log_softmax(hidden, -1)[:, 0].sum()

    inputs = [torch.randn(6, 6, device="cuda") for _ in range(2)]
    wanted, compiled = with_gradients(step, [], inputs), torch.compile(step, mode="reduce-overhead")
    for _ in range(4):
        torch.compiler.cudagraph_mark_step_begin()
        assert_close(with_gradients(compiled, [], inputs), wanted, atol=1e-4, rtol=1e-4)


torch.manual_seed(0)
main()
