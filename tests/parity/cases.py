"""The model and data that the parity checks share, and how they measure a difference."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from runs import SAMPLE, Settings, train
from twin import Tensors

TOLERANCE = 1e-4

# No size is a multiple of a tile, and the vocabulary needs padding. Weights ten times the usual size take GELU and
# softmax well away from their linear ranges, where a wrong formula would hide.
BASE: Settings = {
    "device": "cpu",
    "precision": "fp32",
    "data": SAMPLE / "train.txt",
    "vocab_size": 601,
    "hidden_size": 72,
    "num_hidden_layers": 3,
    "num_attention_heads": 3,
    "intermediate_size": 136,
    "max_position_embeddings": 80,
    "initializer_range": 0.2,
    "hidden_dropout_prob": 0,
    "attention_probs_dropout_prob": 0,
    "seq_len": 75,
    "nsp": True,
    "batch_size": 7,
    "micro_batch": 7,
    "optimizer": "adamw",
    "learning_rate": 2e-3,
    "schedule": "constant",
    "warmup_steps": 0,
    "weight_decay": 0.1,
    "beta1": 0.9,
    "beta2": 0.999,
    "epsilon": 1e-4,
    "max_grad_norm": 0,
    "seed": 2**40 + 7,
    "steps": 10,
}

# The window is far shorter than an example, and the bases are so low that every feature is rotated.
BERT_KEYS = ("hidden_dropout_prob", "attention_probs_dropout_prob")
MODERN: Settings = {key: value for key, value in BASE.items() if key not in BERT_KEYS} | {
    "model_type": "modernbert",
    "num_hidden_layers": 4,
    "local_attention": 12,
    "global_rope_theta": 500,
    "local_rope_theta": 20,
    "nsp": False,
}


def settings_for(changes: Settings) -> Settings:
    """The shared settings of the model type that `changes` names, with those changes."""
    kind = changes.get("model_type", "bert")
    return (MODERN if kind == "modernbert" else BASE | {"nsp": kind == "bert"}) | changes


def perturbed_model(folder: Path, settings: Settings) -> Path:
    """A model whose biases are not 0 and whose layernorm weights are not 1, since those would hide a missing term."""
    model = train(folder, {**settings, "stop_after": 0}).latest
    generator = torch.Generator().manual_seed(0)
    weights = {
        name: tensor + (tensor.ndim == 1) * 0.1 * torch.randn(tensor.shape, generator=generator)
        for name, tensor in sorted(load_file(model / "model.safetensors").items())
    }
    save_file(weights, model / "model.safetensors", {"format": "pt"})
    # It holds the old checksums.
    (model / "state.json").unlink()
    return model


def read_weights(checkpoint: Path) -> Tensors:
    files = [path for name in ("model", "adapters") for path in checkpoint.glob(f"{name}.safetensors")]
    return {name: tensor.double() for path in files for name, tensor in load_file(path).items()}


def read_moments(checkpoint: Path, kind: str) -> Tensors:
    stored = load_file(checkpoint / "optimizer.safetensors")
    return {name.removesuffix(f".{kind}"): t.double() for name, t in stored.items() if name.endswith(f".{kind}")}


def is_inert(name: str) -> bool:
    """The key bias moves all of a query's scores alike, so its true gradient is zero and ours is rounding noise."""
    return name.endswith(("attention.self.key.bias", "attention.k_lin.bias"))


def errors(ours: Tensors, theirs: Tensors) -> dict[str, float]:
    """Each tensor's largest difference over its largest value. The key bias borrows the scale of the query bias."""
    assert ours.keys() == theirs.keys()
    found = {}
    for name, expected in theirs.items():
        assert ours[name].shape == expected.shape, name
        scale = (
            theirs[name.replace(".key.", ".query.").replace(".k_lin.", ".q_lin.") if is_inert(name) else name]
            .abs()
            .max()
        )
        found[name] = ((ours[name] - expected).abs().max() / scale.clamp(min=torch.finfo(torch.float64).tiny)).item()
    return found


def assert_within_tolerance(what: str, found: dict[str, float]) -> None:
    print(f"{what}: at worst {max(found.values()):.1e}, in {max(found, key=found.__getitem__)}")
    # Written so that a NaN fails.
    assert {name: error for name, error in found.items() if not error <= TOLERANCE} == {}, what
