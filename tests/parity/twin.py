"""A training run done again by transformers and PyTorch: unpacked, as one large batch, and in float64."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import transformers
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from dropout_twin import same_dropout
from load_adapters import load_with_adapters
from runs import Record, Settings

UNSCORED = -100
Tensors = dict[str, torch.Tensor]

# Tests run side by side, and on a busy machine threads spin while they wait for each other.
torch.set_num_threads(1)
transformers.logging.disable_progress_bar()


def load_model(checkpoint: Path, **overrides: Any) -> Any:
    is_bert = transformers.AutoConfig.from_pretrained(checkpoint).model_type == "bert"
    kind = transformers.AutoModelForPreTraining if is_bert else transformers.AutoModelForMaskedLM
    options: dict[str, Any] = {"dtype": torch.float64, "attn_implementation": "eager"}
    if not (checkpoint / "adapters.safetensors").exists():
        return kind.from_pretrained(checkpoint, **options, **overrides)
    model = load_with_adapters(checkpoint, kind, **options, **overrides)
    for name, weight in model.named_parameters():
        weight.requires_grad_("norm" in name.lower() or ".adapter." in name)
    return model


def named_weights(model: Any) -> Iterator[tuple[str, Any]]:
    """A tied weight has its name in the encoder, whichever module the model creates first."""
    in_encoder = {id(w): f"{model.base_model_prefix}.{name}" for name, w in model.base_model.named_parameters()}
    yield from ((in_encoder.get(id(weight), name), weight) for name, weight in model.named_parameters())


def collate(examples: list[Record], pad_id: int = 0) -> Tensors:
    def padded(rows: Iterable[list[int]], padding: int) -> torch.Tensor:
        return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=padding)

    return {
        "input_ids": padded((example["input_ids"] for example in examples), pad_id),
        "token_type_ids": padded((example["token_type_ids"] for example in examples), 0),
        "attention_mask": padded(([1] * len(example["input_ids"]) for example in examples), 0),
        "labels": padded((example["labels"] for example in examples), UNSCORED),
        "next_sentence_label": torch.tensor([example["next_sentence_label"] for example in examples]),
    }


def run_masked_lm(model: Any, batch: Tensors) -> Any:
    """ModernBERT's softmax is kept in float64: in float32, padding that sees only padding would be NaN."""
    if model.config.model_type != "modernbert":
        return model(batch["input_ids"], batch["attention_mask"])
    with mock.patch("torch.nn.functional.softmax", lambda scores, dim, dtype: scores.softmax(dim)):
        return model(batch["input_ids"], batch["attention_mask"])


def losses(model: Any, batch: Tensors, nsp: bool) -> Tensors:
    is_bert = model.config.model_type == "bert"
    output = model(**batch) if is_bert else run_masked_lm(model, batch)
    mlm_loss = cross_entropy(
        (output.prediction_logits if is_bert else output.logits).flatten(0, 1), batch["labels"].flatten()
    )
    if not nsp:
        return {"loss": mlm_loss, "mlm_loss": mlm_loss}
    nsp_loss = cross_entropy(output.seq_relationship_logits, batch["next_sentence_label"])
    return {"loss": output.loss, "mlm_loss": mlm_loss, "nsp_loss": nsp_loss}


class Lamb(torch.optim.Optimizer):
    """NVIDIA's FusedLAMB with its defaults: bias correction, decoupled decay, and no trust ratio without decay.

    Its own clipping is left out, since the training loop has clipped already.
    """

    def __init__(self, groups: list[dict[str, Any]], **defaults: object) -> None:
        super().__init__(groups, defaults)

    def step(self, closure: object = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    self.update(weight.data, weight.grad, self.state[weight], group)

    @staticmethod
    def update(weight: torch.Tensor, gradient: torch.Tensor, state: dict[str, Any], group: dict[str, Any]) -> None:
        beta1, beta2 = group["betas"]
        state["step"] = state.get("step", 0) + 1
        state["exp_avg"] = beta1 * state.get("exp_avg", 0) + (1 - beta1) * gradient
        state["exp_avg_sq"] = beta2 * state.get("exp_avg_sq", 0) + (1 - beta2) * gradient**2
        mean = state["exp_avg"] / (1 - beta1 ** state["step"])
        square = state["exp_avg_sq"] / (1 - beta2 ** state["step"])
        direction = mean / (square.sqrt() + group["eps"]) + group["weight_decay"] * weight
        adapts = group["weight_decay"] != 0 and weight.norm() > 0 and direction.norm() > 0
        weight -= group["lr"] * (weight.norm() / direction.norm() if adapts else 1) * direction


def make_optimizer(model: Any, settings: Settings) -> torch.optim.Optimizer:
    def decays(name: str) -> bool:
        return "bias" not in name and "norm" not in name.lower()

    groups: list[dict[str, Any]] = [
        {
            "params": [weight for name, weight in model.named_parameters() if decays(name) == decayed],
            "weight_decay": settings["weight_decay"] if decayed else 0,
        }
        for decayed in (True, False)
    ]
    kind = Lamb if settings["optimizer"] == "lamb" else torch.optim.AdamW
    betas = (settings["beta1"], settings["beta2"])
    return kind(groups, lr=settings["learning_rate"], betas=betas, eps=settings["epsilon"])


def make_schedule(optimizer: torch.optim.Optimizer, settings: Settings) -> Any:
    names = {"constant": "constant_with_warmup", "wsd": "warmup_stable_decay"}
    schedule: str = settings["schedule"]
    decay = {"num_decay_steps": settings["decay_steps"]} if schedule == "wsd" else None
    return transformers.get_scheduler(
        names.get(schedule, schedule), optimizer, settings["warmup_steps"], settings["steps"], decay
    )


class Twin:
    def __init__(self, checkpoint: Path, settings: Settings, **overrides: Any) -> None:
        self.settings = settings
        self.model = load_model(checkpoint, **overrides).train()
        self.optimizer = make_optimizer(self.model, settings)
        self.schedule = make_schedule(self.optimizer, settings)

    def backward(self, examples: list[Record]) -> dict[str, float]:
        self.model.zero_grad()
        drops = any(value for key, value in self.settings.items() if "dropout" in key)
        with same_dropout(self.settings["seed"], examples) if drops else nullcontext():
            terms = losses(self.model, collate(examples, self.model.config.pad_token_id), self.settings["nsp"])
        terms["loss"].backward()
        return {name: term.item() for name, term in terms.items()}

    def step(self, examples: list[Record]) -> dict[str, float]:
        """Gives what metrics.jsonl should say of the step."""
        metrics = self.backward(examples)
        limit = self.settings["max_grad_norm"] or float("inf")
        metrics["grad_norm"] = torch.nn.utils.clip_grad_norm_(self.model.parameters(), limit).item()
        metrics["learning_rate"] = self.schedule.get_last_lr()[0]
        self.optimizer.step()
        self.schedule.step()
        return metrics

    def weights(self) -> Iterator[tuple[str, torch.Tensor]]:
        yield from named_weights(self.model)

    def gradients(self) -> Tensors:
        return {name: w.grad for name, w in self.weights() if w.grad is not None}

    def moments(self, kind: str) -> Tensors:
        return {name: self.optimizer.state[w][kind] for name, w in self.weights() if w.grad is not None}
