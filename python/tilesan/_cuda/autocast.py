"""CUDA's autocast rules, applied to device tensors.

`torch.autocast("cuda")` itself is PyTorch's own and keeps the state. CPU autocast is no substitute:
it would catch host tensors too, and leaves softmax, norms and sums in low precision.
"""

from collections.abc import Callable
from typing import Any

import torch

# The lists of aten/src/ATen/autocast_mode.h, under the names that a torch function mode sees.
_LOW_PRECISION = frozenset(
    """
    addbmm addmm addmv addr baddbmm bmm chain_matmul conv1d conv2d conv3d conv_tbc
    conv_transpose1d conv_transpose2d conv_transpose3d convolution einsum gru_cell linalg_multi_dot
    linalg_matmul linalg_vecdot linear lstm_cell matmul __matmul__ __rmatmul__ mm mv prelu
    rnn_relu_cell rnn_tanh_cell scaled_dot_product_attention
    """.split()  # noqa: SIM905
)
_FLOAT32 = frozenset(
    """
    acos asin binary_cross_entropy_with_logits cdist cosh cosine_embedding_loss cosine_similarity
    cross_entropy cumprod cumsum dist erfinv exp expm1 group_norm hinge_embedding_loss huber_loss
    interpolate kl_div l1_loss layer_norm linalg_matrix_norm linalg_norm linalg_vector_norm log
    log10 log1p log2 log_softmax logsumexp margin_ranking_loss mse_loss multi_margin_loss
    multilabel_margin_loss nll_loss norm normalize pdist poisson_nll_loss pow __pow__ __rpow__ prod
    reciprocal __rdiv__ __rtruediv__ renorm rsqrt sinh smooth_l1_loss soft_margin_loss softmax
    softmin softplus sum tan triplet_margin_loss
    """.split()  # noqa: SIM905
)
_WIDEST = frozenset(("bilinear", "cross", "dot", "grid_sample", "tensordot", "vdot"))
# The mode does not see the products inside these, so CPU autocast does cast them.
_COMPOSITE = frozenset(("multi_head_attention_forward", "gru", "lstm", "rnn_relu", "rnn_tanh"))

OPERATIONS = _LOW_PRECISION | _FLOAT32 | _WIDEST | _COMPOSITE
_ELIGIBLE = (torch.float16, torch.bfloat16, torch.float32)


def _cast(value: Any, dtype: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.to(dtype) if value.dtype in _ELIGIBLE else value
    if type(value) in (list, tuple):
        return type(value)([_cast(item, dtype) for item in value])
    return value


def call(name: str, func: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Run one of OPERATIONS as an enabled autocast would. Dynamo traces this."""
    dtype = torch.get_autocast_dtype("cuda")
    if kwargs.get("out") is not None or kwargs.get("dtype") is not None:
        return func(*args, **kwargs)
    if name in _COMPOSITE:
        with torch.autocast("cpu", dtype):
            return func(*args, **kwargs)
    if name in _WIDEST and len({arg.dtype for arg in args if isinstance(arg, torch.Tensor)}) < 2:
        return func(*args, **kwargs)
    return call_in(dtype if name in _LOW_PRECISION else torch.float32, func, args, kwargs)


def call_in(dtype: Any, func: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    return func(*_cast(args, dtype), **{key: _cast(value, dtype) for key, value in kwargs.items()})
