"""The grading network and its loss."""

import logging

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from kneegrade.errors import UsageError
from kneegrade.training.recipe import Architecture
from kneegrade.types import GRADES


class GradingNetwork(nn.Module):
    """A timm backbone with one input channel and a score for each grade."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self._mirror_average = architecture.mirror_average
        self.backbone = create_backbone(
            architecture.backbone,
            pretrained=architecture.pretrained,
            num_classes=len(GRADES),
            drop_rate=architecture.dropout,
            drop_path_rate=architecture.stochastic_depth or None,
        )
        # timm's start for a head this narrow is large enough to wreck the pretrained features.
        nn.init.zeros_(self.backbone.get_classifier().weight)  # type: ignore[operator]

    def forward(self, bands: Tensor) -> Tensor:
        """Score each band; outside training, together with its mirror image."""
        # One batch, not two calls: the exporter cannot fold batch norms into shared weights.
        views = [bands, bands.flip(3)] if self._mirror_average and not self.training else [bands]
        scores: Tensor = self.backbone(torch.cat(views))
        return scores.reshape(len(views), len(bands), -1).mean(0)


def create_backbone(name: str, *, pretrained: bool, **options: object) -> nn.Module:
    """Return a timm model that takes one channel."""
    if not timm.is_model(name):
        raise UsageError(f"timm has no backbone called {name!r}.")
    logging.getLogger("timm").setLevel(logging.ERROR)  # It warns of the head that it drops.
    try:
        return timm.create_model(name, pretrained=pretrained, in_chans=1, **options)  # type: ignore[arg-type]
    except (OSError, RuntimeError, TypeError) as error:
        raise UsageError(f"The backbone {name!r} cannot be built or fetched: {error}") from error


def ordinal_loss(scores: Tensor, grades: Tensor, *, ordinal_weight: float) -> Tensor:
    """Cross-entropy, plus a term that grows with how many grades away the probability lies."""
    gap = scores.softmax(1).cumsum(1) - functional.one_hot(grades, len(GRADES)).cumsum(1)
    distance = torch.mean(gap.square().sum(1))
    return functional.cross_entropy(scores, grades) + ordinal_weight * distance
