"""NaNs that operators make. Each scenario drops its tensors, so none leads to the next."""

import sys

import torch
import torch.nn.functional as F

FIXED = "fixed" in sys.argv
EPSILON = 1e-3 if FIXED else 0


def values(*numbers):
    return torch.tensor(numbers, dtype=torch.float32, device="cuda", requires_grad=True)


def logarithm():
    x = values(2, 3, 1 if FIXED else -1.5, 4).reshape(2, 2)
    logs = x.log()  # BLAME logarithm
    (logs * 2).mean().backward()


def in_place():
    x = torch.tensor([[4.0, 9, 1], [1, 1 if FIXED else -4, 1]], device="cuda").T[1:]
    x.sqrt_()  # BLAME in_place


def softmax():
    scores = values(1, 200, 3)
    weights = (scores - (200 if FIXED else 0)).exp()  # INFINITY
    return weights / weights.sum()  # BLAME softmax


def masked_row():
    mask = torch.tensor([[False, True], [not FIXED, True]], device="cuda")
    scores = torch.ones(2, 2, device="cuda", dtype=torch.float64).masked_fill(mask, -torch.inf)
    return scores.softmax(-1)  # BLAME masked_row


def distance():
    x = values(0, 0, 3)
    lengths = (x * x + EPSILON).sqrt()  # BLAME distance
    lengths.sum().backward()


def where_trap():
    x = values(-1, 4)
    roots = (x.clamp(min=1) if FIXED else x).sqrt()  # BLAME where_trap
    torch.where(x > 0, roots, 0).sum().backward()


def ignored():
    targets = torch.tensor([0 if FIXED else -100, -100], device="cuda")
    return F.cross_entropy(torch.ones(2, 3, device="cuda"), targets)  # BLAME ignored


def divergence():
    logs = values(-0.7, -0.7)
    F.kl_div(logs, logs, reduction="sum", log_target=FIXED)  # BLAME divergence


def half_adam():
    weights = torch.nn.Parameter(torch.ones(4, device="cuda", dtype=torch.half))
    optimizer = torch.optim.Adam([weights], eps=1e-4 if FIXED else 1e-8)
    weights[:2].sum().backward()
    optimizer.step()  # BLAME half_adam
    weights.sum()


def times_infinity():
    above = torch.ones(3, 3, device="cuda").triu(1)
    filled = above.masked_fill(above > 0, -torch.inf)
    mask = filled if FIXED else above * -torch.inf  # BLAME times_infinity
    mask.softmax(-1).sum()


def diverging():
    weights = values(3, -2)
    for _ in range(8):
        loss = (weights[0] ** 2 * weights[1] ** 2 - weights[0] ** 2).square()  # BLAME diverging
        (gradient,) = torch.autograd.grad(loss, weights)
        weights = (weights - (1e-5 if FIXED else 1) * gradient).detach().requires_grad_()


def fetched():
    x = torch.tensor([0.0, 2], device="cuda")
    ratios = x / (x + EPSILON)  # BLAME fetched
    ratios.cpu()
    ratios[1:].cpu()
    ratios.zero_()


def wrong_element():
    x = torch.tensor([0.0, 2], device="cuda")
    ratios = x / (x + EPSILON)  # BLAME wrong_element
    ratios[1] = 0


def left_out():
    x = torch.tensor([0.0, 2], device="cuda")
    (x / x)[1:].cpu()
    (x / x)[0] = 1
    differences = x[:, None] - x
    (differences.sin() / differences).fill_diagonal_(1).sum()
    assert torch.allclose(1 / x, 1 / x)
    torch.testing.assert_close(1 / x, 1 / x, rtol=0, atol=1)


def harmless():
    """Its NaNs are given, masked, PyTorch's own, or in steps that are skipped."""
    x = values(-1, 0, 2)
    given = torch.tensor([1, torch.nan], device="cuda")
    (given * 2).sum()
    (x.masked_fill(x < 0, torch.nan) + 1).nansum()
    torch.full((3,), torch.nan, device="cuda").mean()
    torch.where(x > 0, x.detach().log(), 0).sum()
    (x.detach() / x.detach()).nan_to_num().sum()
    (x * 0).norm().backward()
    (x * 0).std().backward()
    (values(0, 2) ** values(2, 2)).sum().backward()
    for scales_by_hand in (False, True):
        model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.GELU(), torch.nn.Linear(8, 2))
        optimizer = torch.optim.SGD(model.cuda().parameters(), lr=0.01)
        scaler = torch.amp.GradScaler(init_scale=2.0**30, enabled=not scales_by_hand)
        with torch.autocast("cuda", torch.float16):
            loss = model(torch.randn(5, 4, device="cuda")).float().square().mean()
        (loss * 2.0**30 if scales_by_hand else scaler.scale(loss)).backward()
        scaler.unscale_(optimizer)
        assert not torch.nn.utils.clip_grad_norm_(model.parameters(), 1).isfinite()
        if not scales_by_hand:
            scaler.step(optimizer)
            scaler.update()


for scenario in (logarithm, in_place, softmax, masked_row, distance, where_trap, ignored, harmless):
    scenario()
for scenario in (
    divergence,
    half_adam,
    times_infinity,
    diverging,
    fetched,
    wrong_element,
    left_out,
):
    scenario()
print("ok")
