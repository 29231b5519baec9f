"""The fused operator that `scaled_dot_product_attention` calls on an H100, but never on a CPU.

This matters only once the script has overridden it. The choice follows PyTorch's main rules.
"""

from collections.abc import Container
from typing import Any

import torch

from tilesan._cuda.products import HALVES

_CUDNN, _FLASH, _EFFICIENT = (
    f"_scaled_dot_product_{name}_attention" for name in ("cudnn", "flash", "efficient")
)


def _choose(query: Any, key: Any, value: Any, mask: Any, is_causal: bool) -> str | None:
    if any(each.dim() != 4 or each.stride(-1) != 1 for each in (query, key, value)):
        return None
    backends, width = torch.backends.cuda, query.size(-1)
    if not query.numel() or not key.numel() or width % 8:
        return None
    if query.dtype in HALVES and width <= 256:
        if backends.cudnn_sdp_enabled() and key.size(2) > 1:
            return _CUDNN
        aligned = not is_causal or query.size(2) == key.size(2)
        if backends.flash_sdp_enabled() and mask is None and aligned and value.size(-1) == width:
            return _FLASH
    fits = query.dtype in (*HALVES, torch.float32) and query.size(1) == key.size(1)
    return _EFFICIENT if fits and backends.mem_efficient_sdp_enabled() else None


def by_override(
    overridden: Container[str],
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """The result, or None if the operator that a GPU would choose is PyTorch's own."""
    name = _choose(query, key, value, attn_mask, is_causal)
    if name is None or name not in overridden or (query.size(1) != key.size(1) and not enable_gqa):
        return None
    op = getattr(torch.ops.aten, name)
    if name == _FLASH:
        return op(query, key, value, dropout_p, is_causal, scale=scale)[0]
    if attn_mask is not None:
        if attn_mask.dtype == torch.bool:
            attn_mask = torch.where(attn_mask, 0.0, -torch.inf).to(query.dtype)
        attn_mask = attn_mask.expand(*query.shape[:3], key.size(2))
    trains = torch.is_grad_enabled() and any(each.requires_grad for each in (query, key, value))
    return op(query, key, value, attn_mask, trains, dropout_p, is_causal, scale=scale)[0]
