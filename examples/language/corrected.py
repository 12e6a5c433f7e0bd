"""Trains a tiny language model to predict a text's next word."""

import torch
from torch import nn

words = ("the cat sat on the mat and the dog sat on the rug " * 4).split()
vocabulary = {word: number for number, word in enumerate(dict.fromkeys(words))}
vocabulary["<end>"] = len(vocabulary)
size = len(vocabulary)
text = torch.tensor([vocabulary[word] for word in [*words, "<end>"]], device="cuda")

torch.manual_seed(0)
table, memory, head = nn.Embedding(size, 32), nn.GRU(32, 32), nn.Linear(32, size)
optimizer = torch.optim.AdamW(nn.ModuleList([table, memory, head]).cuda().parameters(), 0.03)
for _ in range(20):
    scores = head(memory(table(text[:-1]))[0])
    loss = nn.functional.cross_entropy(scores, text[1:])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
assert loss.item() < 0.2
print("ok")
