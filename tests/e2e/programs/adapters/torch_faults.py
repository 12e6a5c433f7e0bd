"""Mistakes with PyTorch's streams, graphs and memory."""

import contextlib

import torch
from scenarios import main, scenario

MIB = 1 << 20


def empty(*shape):
    return torch.empty(shape, device="cuda")


def zeros(*shape):
    return torch.zeros(shape, device="cuda")


@contextlib.contextmanager
def limited_to(mebibytes):
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties().total_memory
    torch.cuda.set_per_process_memory_fraction(mebibytes * MIB / total)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@scenario
def accumulator(faulty):
    total = empty(8) if faulty else zeros(8)
    total += 1  # BLAME accumulator


@scenario
def fetched(faulty):
    result = empty(8) if faulty else zeros(8)
    result.cpu()  # BLAME fetched
    torch.empty(8, device="cuda").cpu()
    part = empty(8)
    part[:4] = 1
    part.cpu()


@scenario
def refilled(faulty):
    batch = torch.zeros(4096).pin_memory()
    batch.cuda(non_blocking=True)
    if not faulty:
        torch.cuda.synchronize()
    batch[3] = 1  # BLAME refilled
    torch.cuda.synchronize()


@scenario
def added_by_index(faulty):
    total, places = empty(5) if faulty else zeros(5), torch.tensor([0, 1], device="cuda")
    total.index_add_(0, places, zeros(2))  # BLAME added_by_index


@scenario
def half_written(faulty):
    table = empty(4, 6)
    table[:, :3] = 1
    table[: 4 - faulty, 3:] = 2
    table.t().contiguous().sum()  # BLAME half_written


@scenario
def cache_row(faulty):
    cache, rows = empty(10, 4), torch.tensor([2, 7], device="cuda")
    cache[rows] = zeros(2, 4)
    torch.cat([cache[rows + faulty], zeros(1, 4)]) @ zeros(4, 4)  # BLAME cache_row


@scenario
def no_wait(faulty):
    side, data = torch.cuda.Stream(), zeros(64)
    if not faulty:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        data.sin()  # BLAME no_wait
    torch.cuda.synchronize()


@scenario
def columns(faulty):
    side, table = torch.cuda.Stream(), zeros(16, 8)
    torch.cuda.synchronize()
    table[:, :4].add_(1)
    with torch.cuda.stream(side):
        table[:, 4 - faulty :].mul_(2)  # BLAME columns
    torch.cuda.synchronize()


@scenario
def reused(faulty):
    side, data = torch.cuda.Stream(), zeros(3 * MIB)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        data.sum()
    if not faulty:
        data.record_stream(side)
    del data
    torch.ones(3 * MIB, device="cuda")  # BLAME reused
    torch.cuda.synchronize()


@scenario
def early_read(faulty):
    result = zeros(4096).to("cpu", non_blocking=True)
    if not faulty:
        torch.cuda.synchronize()
    result.sum()  # BLAME early_read
    torch.cuda.synchronize()


@scenario
def rebound_input(faulty):
    data, graph = zeros(100), torch.cuda.CUDAGraph()
    neighbour = data + 1
    with torch.cuda.graph(graph):
        doubled = data * 2  # BLAME rebound_input
    if faulty:
        data = neighbour
    else:
        data.copy_(neighbour)
    graph.replay()
    assert doubled.sum().item() == 200


@scenario
def broadcast(faulty):
    column, row = zeros(400_000, 1), zeros(400_000)
    (column if faulty else column[:, 0]) - row  # BLAME broadcast


@scenario
def kept_graph(faulty):
    layer, losses = torch.nn.Linear(2, 2048).cuda(), []
    with limited_to(200):
        for _ in range(20):
            loss = layer(zeros(2048, 2)).tanh().mean()  # BLAME kept_graph
            losses.append(loss if faulty else loss.detach())


@scenario
def fragments(faulty):
    with limited_to(130):
        empty(25 * MIB)  # Leaves a segment of 100 MiB in the pool.
        pieces = [empty(5 * MIB) for _ in range(5)]
        del pieces[slice(0, 5, 2) if faulty else slice(0, 3)]
        torch.empty(10 * MIB, device="cuda")  # BLAME fragments


@scenario
def wait_in_capture(faulty):
    data = zeros(4)
    data.sum().item()
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        total = data.sum()
        if faulty:
            total.item()  # BLAME wait_in_capture


main()
