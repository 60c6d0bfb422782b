"""Adapters against PyTorch, through the script that users load them with."""

import json
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from cases import (
    BASE,
    TOLERANCE,
    assert_within_tolerance,
    errors,
    perturbed_model,
    read_moments,
    read_weights,
    settings_for,
)
from load_adapters import load_with_adapters, save_with_adapters
from runs import BINARY, Settings, examples_by_step, succeed, train
from twin import Twin

CASES: dict[str, Settings] = {
    "plain": {},
    "RoBERTa, dropout": {"model_type": "roberta", "hidden_dropout_prob": 0.1},
    "DistilBERT, dropout": {"model_type": "distilbert", "hidden_dropout_prob": 0.1},
    "dropout, accumulated, no NSP": {
        "hidden_dropout_prob": 0.2,
        "attention_probs_dropout_prob": 0.1,
        "micro_batch": 3,
        "nsp": False,
    },
    "dropout, recomputed, LAMB, clipped": {
        "hidden_dropout_prob": 0.1,
        "recompute": True,
        "optimizer": "lamb",
        "max_grad_norm": 1,
    },
}


def perturbed_adapters(folder: Path, settings: Settings) -> Path:
    """Fresh adapters are so near the identity that a misplaced one would pass."""
    model = perturbed_model(folder, settings)
    generator = torch.Generator().manual_seed(1)
    stored = sorted(load_file(model / "adapters.safetensors").items())
    save_file(
        {name: 0.15 * torch.randn(old.shape, generator=generator) for name, old in stored},
        model / "adapters.safetensors",
    )
    return model


@pytest.mark.parametrize("case", CASES)
def test_gradients_and_steps_agree_and_the_rest_keeps_its_bits(tmp_path: Path, case: str) -> None:
    settings = {**settings_for(CASES[case]), "adapter_size": 16, "steps": 4}
    settings["init"] = perturbed_adapters(tmp_path / "perturbed", settings)
    twin, before = Twin(settings["init"], settings), read_weights(settings["init"])
    for step, examples in enumerate(examples_by_step(settings), start=1):
        run = train(tmp_path / "run", {**settings, "stop_after": step})
        theirs = twin.step(examples)
        assert {key: run.steps()[-1][key] for key in theirs} == pytest.approx(theirs, rel=TOLERANCE)
        assert_within_tolerance("first moments", errors(read_moments(run.latest, "exp_avg"), twin.moments("exp_avg")))

    after = read_weights(run.latest)
    assert_within_tolerance("weights", errors(after, {name: weight.detach() for name, weight in twin.weights()}))
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {name for name in before if ".adapter." in name or "norm" in name.lower()}


def test_fresh_adapters_are_near_the_identity(tmp_path: Path) -> None:
    base = perturbed_model(tmp_path / "base", BASE)
    checkpoint = train(tmp_path / "run", {**BASE, "init": base, "adapter_size": 64, "stop_after": 0}).latest
    adapters = load_file(checkpoint / "adapters.safetensors")
    assert len(adapters) == 8 * BASE["num_hidden_layers"]
    for name, tensor in adapters.items():
        assert tensor.square().mean().sqrt().item() == pytest.approx(1e-3 if tensor.ndim == 2 else 0, rel=0.06), name


def test_the_script_gives_what_fill_gives_and_fine_tunes(tmp_path: Path) -> None:
    checkpoint, prompt = perturbed_adapters(tmp_path, {**BASE, "adapter_size": 16}), "the mill stands by the [MASK] ."
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    theirs = transformers.pipeline("fill-mask", load_with_adapters(checkpoint), tokenizer=tokenizer, device="cpu")(
        prompt
    )
    ours = json.loads(
        succeed([BINARY, "fill", "--model", checkpoint, "--json", "--device=cpu", "--precision=fp32", prompt]).stdout
    )[0]
    assert {each["id"]: each["probability"] for each in ours} == pytest.approx(
        {each["token"]: each["score"] for each in theirs}, rel=TOLERANCE
    )

    kind, inputs = transformers.AutoModelForSequenceClassification, tokenizer(prompt, return_tensors="pt")
    classifier = load_with_adapters(checkpoint, kind, num_labels=3)
    classifier(**inputs, labels=torch.tensor([2])).loss.backward()
    torch.optim.SGD(classifier.parameters(), 0.1).step()
    trained = {name for name, weight in classifier.named_parameters() if weight.grad is not None}
    assert trained == {
        name for name in classifier.state_dict() if any(w in name for w in ("adapter", "Norm", "pooler", "classifier"))
    }
    save_with_adapters(classifier, tmp_path / "tuned")
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "tuned")(prompt) == tokenizer(prompt)
    assert torch.equal(load_with_adapters(tmp_path / "tuned", kind)(**inputs).logits, classifier(**inputs).logits)
