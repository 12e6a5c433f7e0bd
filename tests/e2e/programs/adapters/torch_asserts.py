"""Operators whose kernels assert. Each fault ends its context."""

import os

os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
import torch
import torch.nn.functional as F
from scenarios import main, scenario


def ones(*shape, **options):
    return torch.ones(shape, device="cuda", **options)


def values(*numbers):
    return torch.tensor(numbers, device="cuda")


def finish(result):
    (result.float() + 1).sum().item()


@scenario
def embedding(faulty):
    ids = torch.zeros(3, 7, dtype=torch.int32)
    ids[1, 4], ids[2, 0] = 11 + 20 * faulty, 11 + 40 * faulty
    finish(F.embedding(ids.cuda(), ones(12, 4)))  # BLAME embedding


@scenario
def positions(faulty):
    places = torch.arange(8 + 3 * faulty, device="cuda").expand(2, -1)
    finish(F.embedding(places, ones(8, 4)))  # BLAME positions


@scenario
def embedding_bag(faulty):
    bags = torch.nn.EmbeddingBag(9, 4).cuda()
    finish(bags(values(1, 2, -faulty, 3), values(0, 2)))  # BLAME embedding_bag


@scenario
def subscript(faulty):
    finish(ones(4, 5, 6)[:, values(0, 4), values(-6 - faulty, 5)])  # BLAME subscript


@scenario
def assignment(faulty):
    table = ones(4, 5)
    table[torch.tensor([3 + faulty])] = ones(5)  # BLAME assignment
    finish(table)


@scenario
def gather(faulty):
    index = values([0, 1, 0], [2, -faulty, 1]).t()
    finish(ones(3, 8).gather(-1, index))  # BLAME gather


@scenario
def one_hot(faulty):
    finish(F.one_hot(values(0, 2, 2 + faulty), 3))  # BLAME one_hot


@scenario
def take(faulty):
    finish(ones(4, 6).take(values(23 + faulty)))  # BLAME take


@scenario
def labels_from_one(faulty):
    finish(F.cross_entropy(ones(3, 10), values(1, -100, 9 + faulty)))  # BLAME labels_from_one


@scenario
def padding_label(faulty):
    target, ignored = values([[0, -1]]), -100 if faulty else -1
    finish(F.cross_entropy(ones(1, 3, 1, 2), target, ignore_index=ignored))  # BLAME padding_label


@scenario
def raw_scores(faulty):
    scores = values(0.5, 1.5 if faulty else 1).half()
    finish(F.binary_cross_entropy(scores, ones(2).half()))  # BLAME raw_scores


@scenario
def masked_whole(faulty):
    scores = ones(2, 4).masked_fill(values([False], [faulty]), -torch.inf).bfloat16()
    finish(torch.multinomial(scores.softmax(-1), 1))  # BLAME masked_whole


@scenario
def no_weight(faulty):
    finish(torch.multinomial(ones(3, 4) * values([1], [1], [1 - faulty]), 1))  # BLAME no_weight


@scenario
def short_source(faulty):
    finish(ones(6).masked_scatter(ones(6).bool(), ones(6 - faulty)))  # BLAME short_source


@scenario
def in_backward(faulty):
    weights, index = ones(6, requires_grad=True), values(1, 5)
    picked = weights.gather(0, index)  # BLAME in_backward
    index.data.add_(faulty)
    picked.sum().backward()
    finish(weights.grad)


@scenario
def in_graph(faulty):
    table, index, graph = ones(5, 2), values(0, 1), torch.cuda.CUDAGraph()
    table.index_select(0, index)
    with torch.cuda.graph(graph):
        rows = table.index_select(0, index)  # BLAME in_graph
    index.fill_(4 + faulty)
    graph.replay()
    finish(rows)


def embed(tokens, places, ids, positions):
    of_tokens = F.embedding(ids, tokens)
    of_places = F.embedding(positions, places)  # BLAME compiled
    return of_tokens + of_places


@scenario
def compiled(faulty):
    ids, positions = values(40, 2, 3), values(0, 1, 19 + 3 * faulty)
    finish(torch.compile(embed)(ones(50, 8), ones(20, 8), ids, positions))


def classify(scores, labels):
    return F.cross_entropy(scores * 2, labels)  # BLAME compiled_loss


@scenario
def compiled_loss(faulty):
    labels = torch.arange(300, device="cuda") % 64
    labels[77] = -70 if faulty else 0
    finish(torch.compile(classify, dynamic=True)(ones(300, 64), labels))


main(faults_end_context=True)
