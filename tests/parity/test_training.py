"""Gradients and optimizer steps of the binary against transformers and PyTorch."""

from pathlib import Path

import pytest

from cases import (
    BASE,
    TOLERANCE,
    assert_within_tolerance,
    errors,
    is_inert,
    perturbed_model,
    read_moments,
    read_weights,
    settings_for,
)
from runs import Settings, examples_by_step, train
from twin import Tensors, Twin

DROPOUT: Settings = {"hidden_dropout_prob": 0.1, "attention_probs_dropout_prob": 0.2}
MODERNBERT: Settings = {"model_type": "modernbert"}
MODERN_DROPOUT: Settings = {**MODERNBERT, "embedding_dropout": 0.1, "attention_dropout": 0.2, "mlp_dropout": 0.15}

GRADIENT_CASES: dict[str, Settings] = {
    "erf GELU": {},
    "tanh GELU": {"hidden_act": "gelu_new"},
    "no NSP": {"nsp": False},
    "accumulated, with a short last micro-batch": {"micro_batch": 3},
    "large layernorm epsilon": {"layer_norm_eps": 0.01},
    "one layer with heads of 64": {"num_hidden_layers": 1, "hidden_size": 128, "num_attention_heads": 2},
    "long rows": {"seq_len": 300, "max_position_embeddings": 300, "batch_size": 3, "micro_batch": 2},
    "dropout": {**DROPOUT, "micro_batch": 3},
    "dropout, recomputed": {**DROPOUT, "recompute": True},
    "RoBERTa, dropout": {"model_type": "roberta", "type_vocab_size": 1, "layer_norm_eps": 1e-5, **DROPOUT},
    "XLM-R, tanh GELU, every position": {"model_type": "xlm-roberta", "hidden_act": "gelu_new", "seq_len": 79},
    "CamemBERT, accumulated": {"model_type": "camembert", "micro_batch": 3},
    "DistilBERT, tanh GELU": {"model_type": "distilbert", "hidden_act": "gelu_new"},
    "DistilBERT, dropout, recomputed": {"model_type": "distilbert", **DROPOUT, "recompute": True},
    "ModernBERT": MODERNBERT,
    "ModernBERT, tanh GELU, an odd window": {**MODERNBERT, "hidden_activation": "gelu_new", "local_attention": 5},
    "ModernBERT, one layer with heads of 64": {
        **MODERNBERT,
        "num_hidden_layers": 1,
        "hidden_size": 128,
        "num_attention_heads": 2,
    },
    "ModernBERT, long rows, the usual window and bases": {
        **MODERNBERT,
        "seq_len": 300,
        "max_position_embeddings": 300,
        "batch_size": 3,
        "local_attention": 128,
        "global_rope_theta": 160000,
        "local_rope_theta": 10000,
    },
    "ModernBERT, dropout, recomputed": {**MODERN_DROPOUT, "recompute": True, "micro_batch": 3},
}

STEP_CASES: dict[str, Settings] = {
    "AdamW, constant": {},
    "AdamW, small epsilon": {"epsilon": 1e-6},
    "AdamW, linear, clipped, accumulated": {
        "schedule": "linear",
        "warmup_steps": 3,
        "max_grad_norm": 1,
        "micro_batch": 3,
    },
    "AdamW, cosine, tanh GELU, no NSP": {
        "schedule": "cosine",
        "warmup_steps": 2,
        "hidden_act": "gelu_new",
        "nsp": False,
    },
    "AdamW, wsd, other betas and epsilon, a clip that is never reached": {
        "schedule": "wsd",
        "warmup_steps": 2,
        "decay_steps": 4,
        "beta1": 0.8,
        "beta2": 0.95,
        "epsilon": 1e-3,
        "max_grad_norm": 1000,
    },
    "AdamW, dropout, accumulated": {**DROPOUT, "micro_batch": 2},
    "LAMB, linear, clipped, accumulated": {
        "optimizer": "lamb",
        "learning_rate": 0.01,
        "schedule": "linear",
        "warmup_steps": 3,
        "max_grad_norm": 1,
        "micro_batch": 3,
    },
    "LAMB, constant after a warm-up, no NSP": {
        "optimizer": "lamb",
        "learning_rate": 0.01,
        "warmup_steps": 4,
        "nsp": False,
    },
    "LAMB without decay": {"optimizer": "lamb", "weight_decay": 0},
    "RoBERTa, AdamW, clipped": {"model_type": "roberta", "max_grad_norm": 1},
    "DistilBERT, LAMB, dropout": {"model_type": "distilbert", "optimizer": "lamb", "learning_rate": 0.01, **DROPOUT},
    "ModernBERT, AdamW, wsd, clipped": {
        **MODERNBERT,
        "schedule": "wsd",
        "warmup_steps": 2,
        "decay_steps": 4,
        "max_grad_norm": 1,
    },
    "ModernBERT, LAMB, dropout, accumulated": {
        **MODERN_DROPOUT,
        "optimizer": "lamb",
        "learning_rate": 0.01,
        "micro_batch": 3,
    },
}


def start(folder: Path, changes: Settings) -> tuple[Settings, Path]:
    """The settings of a run in folder/run, and the checkpoint that it holds before its first step."""
    settings = settings_for(changes)
    settings["init"] = perturbed_model(folder / "perturbed", settings)
    del settings["vocab_size"]
    return settings, train(folder / "run", {**settings, "stop_after": 0}).latest


def first_gradients(folder: Path, settings: Settings) -> Tensors:
    """After one unclipped step, the first moment is (1 - beta1) times the gradient."""
    checkpoint = train(folder / "run", {**settings, "stop_after": 1}).latest
    return {name: moment / (1 - settings["beta1"]) for name, moment in read_moments(checkpoint, "exp_avg").items()}


@pytest.mark.parametrize("case", GRADIENT_CASES)
def test_every_gradient_agrees(tmp_path: Path, case: str) -> None:
    settings, initial = start(tmp_path, GRADIENT_CASES[case])
    examples = examples_by_step(settings)[0]
    assert len(examples) > settings["batch_size"], "the case should pack several examples into some row"
    twin = Twin(initial, settings)
    twin.backward(examples)
    assert_within_tolerance("gradients", errors(first_gradients(tmp_path, settings), twin.gradients()))


@pytest.mark.parametrize(
    "mistake", [{"hidden_act": "gelu_new"}, {"layer_norm_eps": 1e-4}, {"num_attention_heads": 2}], ids=str
)
def test_a_slightly_different_model_would_be_noticed(tmp_path: Path, mistake: Settings) -> None:
    settings, initial = start(tmp_path, {})
    right, wrong = Twin(initial, settings), Twin(initial, settings, **mistake)
    for twin in (right, wrong):
        twin.backward(examples_by_step(settings)[0])
    ours = first_gradients(tmp_path, settings)
    assert max(errors(ours, right.gradients()).values()) <= TOLERANCE
    assert max(errors(ours, wrong.gradients()).values()) > 2 * TOLERANCE


@pytest.mark.parametrize("case", STEP_CASES)
def test_ten_steps_agree(tmp_path: Path, case: str) -> None:
    settings, initial = start(tmp_path, STEP_CASES[case])
    twin, before = Twin(initial, settings), read_weights(initial)
    run = train(tmp_path / "run", settings)

    assert len(run.steps()) == 10
    for ours, examples in zip(run.steps(), examples_by_step(settings), strict=True):
        theirs = twin.step(examples)
        assert {key: ours[key] for key in theirs} == pytest.approx(theirs, rel=TOLERANCE), f"step {ours['step']}"
    if settings["max_grad_norm"] == 1:
        assert min(step["grad_norm"] for step in run.steps()) > 1, "the case should clip"

    for kind in ("exp_avg", "exp_avg_sq"):
        assert_within_tolerance(kind, errors(read_moments(run.latest, kind), twin.moments(kind)))
    weights, expected = read_weights(run.latest), {name: weight.detach() for name, weight in twin.weights()}
    # Adam multiplies the noise in the key bias's gradient by up to rate / epsilon, so under a small epsilon no two
    # programs agree on that tensor. Its gradient is still judged, by the moments above.
    noisy = settings["epsilon"] < BASE["epsilon"]
    assert_within_tolerance(
        "weights", {name: error for name, error in errors(weights, expected).items() if not (noisy and is_inert(name))}
    )
    # Ten steps move a weight by a few hundredths of its size, so the distance moved is the sharper measure.
    moved = {name: (expected[name] - before[name]).norm().item() for name in expected if not is_inert(name)}
    missed = {name: (weights[name] - expected[name]).norm().item() / max(moved[name], 1e-30) for name in moved}
    assert_within_tolerance("movement", missed)
