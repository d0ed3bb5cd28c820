"""PyTorch modules as networks of the training loop, and CLeAN as a PyTorch layer."""

from everlearn.extras import require

require("torch")

from everlearn.integrations.torch.clean_layer import CleanLayer  # noqa: E402
from everlearn.integrations.torch.network import TorchNetwork  # noqa: E402

__all__ = ["CleanLayer", "TorchNetwork"]
