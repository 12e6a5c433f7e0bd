"""What PyTorch refuses only once it has started one of NVIDIA's libraries."""

from __future__ import annotations

from typing import Any

import torch

_NAMES = {
    torch.bool: "Bool",
    torch.uint8: "Byte",
    torch.int16: "Short",
    torch.int32: "Int",
    torch.int64: "Long",
    torch.complex64: "ComplexFloat",
    torch.complex128: "ComplexDouble",
}


def check(operator: str, given: dict[str, Any]) -> None:
    if operator in ("convolution", "_convolution", "cudnn_batch_norm"):
        name = _NAMES.get(given["input"].dtype)
        if name and torch._C._get_cudnn_enabled():
            raise RuntimeError(f"getCudnnDataTypeFromScalarType() not supported for {name}")
    elif operator.startswith("_fft_") and given["self"].dtype == torch.bfloat16:
        raise RuntimeError("cuFFT doesn't support tensor of type: BFloat16")
