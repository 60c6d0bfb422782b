"""ModernBERT's folders, to and from transformers. Its gradients and steps are among test_training.py's cases."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from torch.nn.functional import cross_entropy

from cases import MODERN, TOLERANCE, perturbed_model, read_weights
from runs import BINARY, BUILD, SAMPLE, Settings, examples_by_step, flags, json_lines, succeed, train
from simulated import GPUSIM, Simulation
from twin import UNSCORED, collate, load_model, run_masked_lm

RELEASED = "answerdotai/ModernBERT-base"
CPU = ["--device=cpu", "--precision=fp32"]
DATA: Settings = {key: MODERN[key] for key in ("device", "precision", "data", "seq_len", "batch_size", "steps")}


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return perturbed_model(tmp_path_factory.mktemp("ours"), {**MODERN, "lower_case": False})


def assert_same_logits(folder: Path) -> None:
    settings = {**DATA, "init": folder, "steps": 1}
    examples = examples_by_step(settings)[0]
    slots = json_lines(succeed([BUILD / "tests/parity/print_logits", *flags(settings)]).stdout)
    ours = {(slot["row"], slot["column"]): torch.tensor(slot["logits"], dtype=torch.float64) for slot in slots}
    batch = collate(examples)
    with torch.no_grad():
        logits = run_masked_lm(load_model(folder).eval(), batch).logits
    places = (batch["labels"] != UNSCORED).nonzero().tolist()
    theirs = {(examples[i]["row"], examples[i]["column"] + position): logits[i, position] for i, position in places}
    assert ours.keys() == theirs.keys()
    assert max((ours[place] - theirs[place]).abs().max() for place in theirs) <= TOLERANCE


def test_transformers_loads_ours_and_gives_the_same_logits(checkpoint: Path) -> None:
    model, report = transformers.AutoModelForMaskedLM.from_pretrained(checkpoint, output_loading_info=True)
    assert type(model) is transformers.ModernBertForMaskedLM
    assert {kind: names for kind, names in report.items() if names} == {}
    assert model.config.layer_types == ["full_attention", "sliding_attention", "sliding_attention", "full_attention"]
    assert_same_logits(checkpoint)

    tokenizer, plain = (
        kind.from_pretrained(checkpoint) for kind in (transformers.AutoTokenizer, transformers.BertTokenizer)
    )
    for name in ("pad", "cls", "sep"):
        assert getattr(model.config, f"{name}_token_id") == getattr(tokenizer, f"{name}_token_id")
    text = "The CAF\u00c9's [MASK] owl, \u4e2d\u6587?"
    assert tokenizer(text) == {key: plain(text)[key] for key in ("input_ids", "attention_mask")}
    assert tokenizer(text)["input_ids"][1:-1] == json.loads(
        succeed([BINARY, "tokenize", "--vocab", checkpoint], text=text).stdout
    )


@pytest.mark.parametrize("kind", ["ModernBertForMaskedLM", "ModernBertModel"])
def test_we_load_theirs(tmp_path: Path, checkpoint: Path, kind: str) -> None:
    config = transformers.AutoConfig.from_pretrained(checkpoint)
    config.layer_types = ["full_attention", "sliding_attention"] * 2
    config.rope_parameters["sliding_attention"]["rope_theta"] = 33.0
    config.local_attention = 7
    model = getattr(transformers, kind)(config)
    model.save_pretrained(tmp_path / "theirs")
    transformers.AutoTokenizer.from_pretrained(checkpoint).save_pretrained(tmp_path / "theirs")
    run = train(tmp_path / "run", {**DATA, "init": tmp_path / "theirs", "stop_after": 0})
    assert ("random values: head.dense.weight, head.norm.weight, decoder.bias" in run.messages) == (
        kind == "ModernBertModel"
    )
    assert transformers.AutoConfig.from_pretrained(run.latest).layer_types == config.layer_types
    assert_same_logits(tmp_path / "theirs" if kind == "ModernBertForMaskedLM" else run.latest)


def test_fill_and_embed_agree(tmp_path: Path, checkpoint: Path) -> None:
    lines = [
        "The mill stands by the [MASK] .",
        "Every evening the keeper lights the [MASK] of the lighthouse by the sea.",
    ]
    filled = succeed([BINARY, "fill", "--model", checkpoint, "--json", *CPU, *lines]).stdout.splitlines()
    succeed([BINARY, "embed", "--model", checkpoint, "-", "--out", tmp_path / "x.npy", *CPU], text="\n".join(lines))
    pipeline: Any = transformers.pipeline("fill-mask", str(checkpoint), device="cpu")
    for line, answer, vector in zip(lines, filled, np.load(tmp_path / "x.npy"), strict=True):
        ours = {each["id"]: each["probability"] for each in json.loads(answer)[0]}
        assert ours == pytest.approx({each["token"]: each["score"] for each in pipeline(line)}, rel=TOLERANCE)
        states = pipeline.model.model(**pipeline.tokenizer(line, return_tensors="pt")).last_hidden_state
        assert vector == pytest.approx(states[0].mean(0).detach().numpy(), abs=TOLERANCE)


def test_initial_weights_are_drawn_as_transformers_draws_them(tmp_path: Path) -> None:
    latest = train(tmp_path, {**MODERN, "initializer_cutoff_factor": 1.5, "stop_after": 0}).latest
    ours = read_weights(latest)
    theirs = dict(
        transformers.ModernBertForMaskedLM(transformers.AutoConfig.from_pretrained(latest)).named_parameters()
    )
    assert ours.keys() == theirs.keys()
    for name, weight in theirs.items():
        assert ours[name].std().item() == pytest.approx(weight.std().item(), rel=0.05), name
        assert ours[name].abs().max().item() == pytest.approx(weight.abs().max().item(), rel=0.01), name


def masked_loss(model: Any, batch: dict[str, torch.Tensor]) -> float:
    scored = batch["labels"] != UNSCORED
    with torch.no_grad():
        states = model.model(batch["input_ids"], batch["attention_mask"]).last_hidden_state[scored]
        return cross_entropy(model.decoder(model.head(states)).float(), batch["labels"][scored]).item()


def test_the_released_model_goes_on_from_its_own_token_ids(tmp_path: Path) -> None:
    try:
        snapshot_download(RELEASED, allow_patterns=["*.json", "model.safetensors"])
    except OSError as failure:
        pytest.skip(f"{RELEASED} cannot be downloaded: {failure}")
    tokenizer, text = transformers.AutoTokenizer.from_pretrained(RELEASED), (SAMPLE / "valid.txt").read_text()[:1300]
    ids = json.dumps({"input_ids": tokenizer(" ".join(text.split()))["input_ids"]})
    succeed([BINARY, "prepare", "-", "--vocab", RELEASED, "--out", tmp_path / "shards"], text=ids)

    rows = {"seq_len": 160, "init": RELEASED}
    shown = succeed([BINARY, "batches", "--json", "--evaluation", "--eval_data", tmp_path / "shards", *flags(rows)])
    batch = collate(json_lines(shown.stdout))
    assert batch["input_ids"].shape[1] > 130, "an example should be longer than the window"
    theirs = masked_loss(transformers.AutoModelForMaskedLM.from_pretrained(RELEASED).eval(), batch)
    evaluate = [
        BINARY,
        "eval",
        "--model",
        RELEASED,
        "--data",
        tmp_path / "shards",
        "--json",
        "--seq_len=160",
        "--micro_batch=1",
    ]
    assert json.loads(succeed([*evaluate, *CPU]).stdout)["mlm_loss"] == pytest.approx(theirs, rel=TOLERANCE)
    for gpu in ("h100", "rtx2080super") if GPUSIM else ():
        simulation = Simulation(tmp_path / "report.json", gpu, ["--no-races"])
        ours = json.loads(succeed([*simulation.wrapper(), *evaluate]).stdout)["mlm_loss"]
        print(f"{ours:.4f} on the {gpu}, against {theirs:.4f}")
        assert ours == pytest.approx(theirs, rel=1e-2)

    steps = {"steps": 2, "batch_size": 1, "device": "cpu", "precision": "fp32", "data": tmp_path / "shards"}
    latest = train(tmp_path / "run", {**rows, **steps}).latest
    assert not (latest / "vocab.txt").exists()
    assert transformers.AutoTokenizer.from_pretrained(latest)(text) == tokenizer(text)
    trained = masked_loss(transformers.AutoModelForMaskedLM.from_pretrained(latest).eval(), batch)
    assert trained != pytest.approx(theirs, rel=10 * TOLERANCE)
    ours = json.loads(succeed([*evaluate, *CPU, "--model", latest]).stdout)["mlm_loss"]
    assert ours == pytest.approx(trained, rel=TOLERANCE)
    for path in latest.glob("*.safetensors"):
        path.unlink()
