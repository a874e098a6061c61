"""The network's copies on all ranks, which get the sum of all their gradients."""

import functools
from collections.abc import Sequence

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed import GradBucket  # type: ignore[attr-defined]
from torch.nn.parallel import DistributedDataParallel

from edgewise.graph import Graph
from edgewise.training.models import Network
from edgewise.training.team import Team


class Replicas:
    def __init__(self, network: Network, node_types: Sequence[str], team: Team):
        """The loss must depend on the outputs of all these node types."""
        self._vectors = network.vectors.values() if team.size > 1 else []
        self._module: torch.nn.Module = _Outputs(network, node_types)
        if team.size > 1:
            # A static graph allows for the layers whose outputs the loss never reads.
            self._module = DistributedDataParallel(self._module, static_graph=True)
            self._module.register_comm_hook(team, _sum_in_rank_order)

    def __call__(self, graph: Graph) -> dict[str, Tensor]:
        outputs: dict[str, Tensor] = self._module(graph)
        return outputs

    def backward(self, loss: Tensor) -> None:
        loss.backward()
        # DDP takes a sparse gradient only from an `Embedding`, and over NCCL not at all.
        for vectors in self._vectors:
            summed = vectors.weight.grad.coalesce().cpu()
            dist.all_reduce(summed)
            vectors.weight.grad = summed.coalesce().to(vectors.weight.device)
            vectors.reach(vectors.weight.grad.indices()[0])


class _Outputs(torch.nn.Module):
    """It has the network's dense parameters alone."""

    def __init__(self, network: Network, node_types: Sequence[str]):
        super().__init__()
        self.model, self._forward, self._node_types = network.model, network.__call__, node_types

    def forward(self, graph: Graph) -> dict[str, Tensor]:
        outputs = self._forward(graph)
        return {name: outputs[name] for name in self._node_types}


# DDP checks these annotations, so this module cannot postpone them.
def _sum_in_rank_order(team: Team, bucket: GradBucket) -> torch.futures.Future[Tensor]:
    """An all-reduce adds in an order that depends on an element's place in its bucket, and DDP
    rearranges the buckets after its first steps. A resumed run would round differently."""
    own = bucket.buffer()
    padded = torch.nn.functional.pad(own, (0, -len(own) % team.size))
    received = torch.empty_like(padded)
    dist.all_to_all_single(received, padded)
    dist.all_gather(
        list(padded.view(team.size, -1)), functools.reduce(torch.add, received.view(team.size, -1))
    )
    result: torch.futures.Future[Tensor] = torch.futures.Future()
    result.set_result(own.copy_(padded[: len(own)]))
    return result
