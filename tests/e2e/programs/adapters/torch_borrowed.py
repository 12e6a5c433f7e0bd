"""PyTorch's operators on a simulated card, where its own kernels cannot run. So these few are
replaced, before cuwhy wraps them, by functions that compute on the host and copy."""

import math
import sys
import warnings

import torch

is_faulty = sys.argv[1] == "faulty"
warnings.simplefilter("ignore")
library = torch.library.Library("aten", "IMPL")


def on_host(value):
    if isinstance(value, list):
        return [on_host(each) for each in value]
    if not isinstance(value, torch.Tensor) or value.is_cpu:
        return value
    # Only a plain copy needs no kernel.
    whole = value.detach().new_empty(0).set_(value.untyped_storage()).cpu()
    return whole.as_strided(value.shape, value.stride(), value.storage_offset())


def borrow(name):
    packet, _, overload = name.partition(".")
    operator = getattr(getattr(torch.ops.aten, packet), overload or "default")

    def compute(*args, **keywords):
        copies = on_host(list(args))
        if "out" in keywords:
            return keywords["out"].copy_(getattr(torch, packet)(*copies))
        result = operator(*copies, **keywords)
        if result is None:
            for tensor, copy in zip(args[0], copies[0], strict=True):
                tensor.detach().copy_(copy)
            return None
        return tuple(each.cuda() for each in result) if type(result) is tuple else result.cuda()

    library.impl(name, compute, "CUDA")


for each in ("sqrt", "log.out", "mul.Tensor", "_foreach_rsqrt_", "std_mean.correction"):
    borrow(each)


class Marked(torch.Tensor):
    pass


def values(odd, **options):
    return torch.tensor([[1.0, 2.0, 3.0], [4.0, odd if is_faulty else 5.0, 6.0]], **options).cuda()


kept = [values(-2).sqrt()]  # BLAME plain
kept += [values(-3).as_subclass(Marked).sqrt()]  # BLAME subclass
kept += [values(-4, dtype=torch.float64).t().sqrt()]  # BLAME transposed
kept += [torch.log(values(-5), out=torch.empty(2, 3, device="cuda"))]  # BLAME out
kept += [values(0) * math.inf]  # BLAME number
kept += [values(5) * math.nan, values(5) * torch.tensor(math.nan)]
kept += [values(5), values(-6)]
torch._foreach_rsqrt_(kept[-2:])  # BLAME list
kept += torch.std_mean(values(5)[:, :1], 1, correction=int(is_faulty))  # BLAME tuple

torch.cuda.synchronize()
print("ok")
