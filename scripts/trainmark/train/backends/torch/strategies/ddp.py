"""DistributedDataParallel: each process has the whole model, and gradients are averaged in buckets."""

import inspect
from contextlib import AbstractContextManager, nullcontext

from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
from torch.nn.parallel import DistributedDataParallel

from trainmark.train.backends.torch.strategies.distributed import Distributed

# PyTorch 2.13 has renamed it.
_IS_RENAMED = "forward_sync_buffers" in inspect.signature(DistributedDataParallel).parameters
_SYNC_BUFFERS = "forward_sync_buffers" if _IS_RENAMED else "broadcast_buffers"


class Strategy(Distributed):
    def distribute(self, module: nn.Module, has_unused_weights: bool) -> nn.Module:
        if self.size == 1:  # copies to itself would inflate every speedup
            return module
        options = {"find_unused_parameters": has_unused_weights}
        if self.settings.is_tuned("gradient_views"):
            options["gradient_as_bucket_view"] = True
            self.tuning["gradient_views"] = "gradients lie in DDP's buckets"
        if self.settings.is_tuned("local_buffers") and list(module.buffers()):
            options[_SYNC_BUFFERS] = False
            self.tuning["local_buffers"] = "buffers are not broadcast in each step"
        self._wrapped = DistributedDataParallel(module, **options)
        if self.settings.fp16_allreduce:
            self._wrapped.register_comm_hook(None, fp16_compress_hook)
        return self._wrapped

    def no_sync(self) -> AbstractContextManager[object]:
        return nullcontext() if self.size == 1 else self._wrapped.no_sync()
