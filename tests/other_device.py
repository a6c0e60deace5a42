"""Torch's `meta` device as a stand-in for a GPU: it has shapes and no values."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
MAY_MIX = {aten.copy_, aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class StrictDevice(TorchDispatchMode):
    """It refuses what a GPU would, and makes up the values that come back to the CPU."""

    def __init__(self):
        super().__init__()
        self.operations = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        target = kwargs.get("device")
        if not any(t.is_meta for t in tensors) and not (target and target.type == "meta"):
            return func(*args, **kwargs)
        self.operations += 1
        if func.overloadpacket is aten.to:  # In inference mode it arrives whole.
            with self:
                return func.decompose(*args, **kwargs)
        if func.overloadpacket is aten._local_scalar_dense:
            return self._made_up(args[0], args[0].dtype).item()
        if func.overloadpacket is aten._to_copy and target and target.type == "cpu":
            return self._made_up(args[0], kwargs.get("dtype") or args[0].dtype)
        if func.overloadpacket not in MAY_MIX | {aten._to_copy}:
            assert all(t.is_meta or not t.ndim for t in tensors), f"{func} mixes devices"
        assert not kwargs.get("generator"), f"{func} got a CPU generator"
        result = func(*args, **kwargs)
        made = [leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
        assert not any(t.is_meta and t.dtype == torch.float64 for t in made), f"{func}: float64"
        return result

    @staticmethod
    def _made_up(like, dtype):
        if dtype == torch.bool:
            return torch.ones(like.shape, dtype=dtype)
        return torch.rand(like.shape).mul(255 if dtype == torch.uint8 else 1).to(dtype)
