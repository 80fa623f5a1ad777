"""Gradient descent, and the calibration that follows it."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import sdpa_kernel

from fastwsd._utils.progress import progress
from fastwsd.encoders.transformer.network import GPU_ATTENTION
from fastwsd.tagger.recipe import Recipe
from fastwsd.tagger.training.examples import UNKNOWN
from fastwsd.tagger.training.network import Batch, ContextNetwork, TrainingNetwork

logger = logging.getLogger(__name__)

# By the end of a parameter's name. Tables whose rows are seldom used need larger steps.
LEARNING_RATES = {("biases", "shapes", "files"): 1e-2, ("memories",): 3e-3, ("",): 1e-3}
WARM_UP_SHARE = 0.06
PIECE_DROPOUT = 0.05
FREQUENCY_WEIGHT = 0.5
READING_WEIGHT = 0.5
SAMPLE_BATCHES = 8
FACTORS = [n / 25 for n in range(8, 35)]
FEWEST_TO_CALIBRATE = 200


def count_senses(batches: list[Batch], total: int) -> Tensor:
    return torch.cat([batch.candidates[batch.answers] for batch in batches]).bincount(
        minlength=total
    )


def fit(
    learner: TrainingNetwork, batches: list[Batch], counts: Tensor, blank: int, recipe: Recipe
) -> None:
    # Handing frequent senses their head start keeps the vectors from learning the corpus's skew.
    head_start = FREQUENCY_WEIGHT * counts.log1p()

    def loss_of(batch: Batch) -> Tensor:
        hidden = torch.rand(len(batch.ids), device=counts.device) < PIECE_DROPOUT
        readings, senses = learner(batch._replace(ids=batch.ids.masked_fill(hidden, blank)))
        loss = _loss(senses + head_start[batch.candidates], batch.answers)
        return (loss + READING_WEIGHT * _loss(readings, batch.columns)) / recipe.batch_pieces

    tune(learner, batches, loss_of, recipe.epochs)


def tune(
    learner: ContextNetwork, batches: list[Batch], loss_of: Callable[[Batch], Tensor], epochs: int
) -> None:
    device = next(learner.parameters()).device
    order = torch.cat([torch.randperm(len(batches)) for _ in range(epochs)]).tolist()
    _standardise(learner, [batches[n].to(device) for n in order[:SAMPLE_BATCHES]])
    descend(learner, order, lambda number: loss_of(batches[number].to(device)), "Training")


def descend(
    learner: nn.Module, steps: Sequence[Any], loss_of: Callable[[Any], Tensor], description: str
) -> None:
    device = next(learner.parameters()).device.type
    optimizer = _optimizer(learner)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, rise_and_fall(len(steps)))
    learner.train()
    with progress(description, len(steps)) as advance, sdpa_kernel(GPU_ATTENTION):
        for step in steps:
            with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
                loss = loss_of(step)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            advance(1)
    learner.eval()


@torch.no_grad()
@sdpa_kernel(GPU_ATTENTION)
def _standardise(learner: ContextNetwork, batches: list[Batch]) -> None:
    vectors = torch.cat([batch.span_vectors(learner.encoder) for batch in batches])
    learner.head.centre = vectors.mean(0)
    learner.head.scale = 1 / vectors.std(0, correction=0).clamp(min=1e-3)


def _optimizer(learner: nn.Module) -> torch.optim.Optimizer:
    groups: dict[float, list[Tensor]] = {}
    for name, parameter in learner.named_parameters():
        if parameter.requires_grad:
            rate = next(rate for ending, rate in LEARNING_RATES.items() if name.endswith(ending))
            groups.setdefault(rate, []).append(parameter)
    return torch.optim.AdamW([{"params": p, "lr": rate} for rate, p in groups.items()], fused=True)


def rise_and_fall(steps: int) -> Callable[[int], float]:
    return lambda step: min((step + 1) / (WARM_UP_SHARE * steps), 1 - step / steps)


@torch.no_grad()
@sdpa_kernel(GPU_ATTENTION)
def calibrate(
    learner: TrainingNetwork, batches: list[Batch], priors: Tensor
) -> tuple[float, float]:
    """The factors on the logits of readings and of senses that fit held-back text best."""
    losses = torch.zeros(2, len(FACTORS))
    right = total = 0
    for batch in (batch.to(priors.device) for batch in batches):
        readings, senses = learner(batch)
        senses = senses + priors[batch.candidates]
        for task, (logits, answers) in enumerate(
            [(readings, batch.columns), (senses, batch.answers)]
        ):
            for n, factor in enumerate(FACTORS):
                losses[task, n] += _loss(factor * logits, answers).item()
        if len(batch.answers):
            right += int((senses.argmax(1) == batch.answers).sum())
            total += len(batch.answers)
    if total < FEWEST_TO_CALIBRATE:
        logger.warning("The corpus is too small to calibrate on, so scores may be too high.")
        return 1.0, 1.0
    logger.info(
        "Right on %.1f%% of %s held-back ambiguous words.", 100 * right / total, f"{total:,}"
    )
    reading_factor, sense_factor = (FACTORS[best] for best in losses.argmin(1).tolist())
    return reading_factor, sense_factor


def _loss(logits: Tensor, answers: Tensor) -> Tensor:
    return functional.cross_entropy(logits, answers, ignore_index=UNKNOWN, reduction="sum")
