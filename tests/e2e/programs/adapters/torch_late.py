"""Faults on a card that come late in a run, when the host is far ahead. Each ends its context."""

import os
import threading
from types import SimpleNamespace

import cupy
import torch
import torch.nn.functional as F
from scenarios import main, scenario


def train(each_step, steps=300):
    model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.GELU()).cuda()
    optimizer, data = torch.optim.AdamW(model.parameters()), torch.ones(8, 64, device="cuda")
    for step in range(steps):
        optimizer.zero_grad()
        model(data).square().mean().backward()
        each_step(step)
        optimizer.step()
    torch.cuda.synchronize()


def ids_with_one_bad(faulty):
    ids = torch.zeros(300, 4, 16, dtype=torch.int64)
    ids[250, 2, 9] = 99 + 25 * faulty
    return ids.cuda()


@scenario
def late_id(faulty):
    table, ids = torch.ones(100, 8, device="cuda"), ids_with_one_bad(faulty)
    train(lambda step: F.embedding(ids[step], table))  # BLAME late_id


@scenario
def other_thread(faulty):
    table, ids = torch.ones(100, 8, device="cuda"), ids_with_one_bad(faulty)
    torch.cuda.synchronize()

    def look_up():
        with torch.cuda.stream(torch.cuda.Stream()):
            for each in ids:
                table[each]  # BLAME other_thread

    (thread := threading.Thread(target=look_up)).start()
    train(lambda step: table[ids[0]], 30)
    thread.join()
    torch.cuda.synchronize()


@scenario
def no_guard(faulty):
    mask, source = torch.ones(6, dtype=torch.bool, device="cuda"), torch.ones(6, device="cuda")

    def scatter(step):
        source.masked_scatter(mask, source[: 6 - (faulty and step == 250)])  # BLAME no_guard

    train(scatter)


@scenario
def borrowed_memory(faulty):
    owner = torch.ones(64 << 20, device="cuda")
    layout = SimpleNamespace(__cuda_array_interface__=owner.__cuda_array_interface__)
    borrowed, owners = torch.as_tensor(layout, device="cuda"), [owner]
    del owner

    def use(step):
        if faulty and step == 250:
            owners.clear()
            torch.cuda.empty_cache()
        borrowed.add_(1)  # BLAME borrowed_memory

    train(use)


@scenario
def without_ptx(faulty):
    kernel = cupy.RawModule(path=os.environ["CUBIN"]).get_function("reach")
    cells = torch.ones(32, device="cuda")

    def launch(step):
        at = 1 << 34 if faulty and step == 250 else 0
        kernel((1,), (1,), (cells.data_ptr(), at))  # BLAME without_ptx

    train(launch)


@scenario
def long_graph(faulty):
    table, ids = torch.ones(100, 8, device="cuda"), ids_with_one_bad(faulty)
    given, graph = ids[0].clone(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(100):
            table.mul_(1)
        F.embedding(given, table)  # BLAME long_graph
        for _ in range(100):
            table.mul_(1)
    for each in ids:
        given.copy_(each)
        graph.replay()
    torch.cuda.synchronize()


main(faults_end_context=True)
