"""Trace-EC's additive loss: a triplet loss for each target, over pairs that a multi-similarity miner keeps."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

_MARGIN = 0.05
_MINING_SLACK = 0.1


def additive_triplet_loss(embeddings: Tensor, labels: Tensor) -> Tensor:
    """`embeddings` is [plans, dimensions], `labels` [targets, plans].

    It equals the sum, over targets, of pytorch-metric-learning's `TripletMarginLoss` on the pairs of its
    `MultiSimilarityMiner`. Instead of listing triplets, it sorts each anchor's distances once, for all
    targets, and counts how many violated triplets each pair is in.
    """
    unit = normalize(embeddings)
    distances = torch.cdist(unit, unit)
    with torch.no_grad():
        ascending, order = distances.sort(dim=1)
        similarities = 1 - ascending**2 / 2
        same = (labels[:, order] == labels[:, :, None]).float()  # [targets, anchors, others]
        negative = 1 - same
        positive = same * (order != torch.arange(len(order), device=order.device)[:, None])
        # Similarities lie within ±1, so a shift of 4 takes a pair out of the running.
        hardest_negative = (similarities - 4 * same).amax(dim=2, keepdim=True)
        hardest_positive = (similarities + 4 * (1 - positive)).amin(dim=2, keepdim=True)
        positive *= similarities - _MINING_SLACK < hardest_negative
        negative *= similarities + _MINING_SLACK > hardest_positive

        nearer = torch.searchsorted(ascending, ascending + _MARGIN).expand_as(same)
        further = torch.searchsorted(ascending + _MARGIN, ascending, right=True).expand_as(same)
        pulls = positive * pad(negative.cumsum(dim=2), (1, 0)).gather(2, nearer)
        positives_so_far = pad(positive.cumsum(dim=2), (1, 0))
        pushes = negative * (positives_so_far[:, :, -1:] - positives_so_far.gather(2, further))
        violated = pulls.sum(dim=(1, 2), keepdim=True)
        factors = ((pulls - pushes) / violated.clamp(min=1)).sum(dim=0)
    return (factors * distances.gather(1, order)).sum() + _MARGIN * (violated > 0).sum()
