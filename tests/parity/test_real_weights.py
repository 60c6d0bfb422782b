"""Released models, by name. Trained weights have outliers that random ones lack."""

import functools
import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from safetensors.torch import load_file
from torch.nn.functional import cross_entropy
from torch.utils._python_dispatch import TorchDispatchMode

from cases import TOLERANCE
from runs import BINARY, SAMPLE, Settings, examples_by_step, flags, json_lines, succeed, train
from simulated import Simulation, needs_simulator
from twin import UNSCORED, Tensors, collate, named_weights

UNCASED, CASED = "google-bert/bert-base-uncased", "google-bert/bert-base-cased"
ROBERTA, XLM_R, MODERNBERT = "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base", "answerdotai/ModernBERT-base"
DISTILROBERTA, DISTILBERT = "distilbert/distilroberta-base", "distilbert/distilbert-base-uncased"
FAMILIES = [ROBERTA, XLM_R, DISTILBERT, MODERNBERT]
# Cased BERT differs from uncased only in its weights and vocabulary, which the first test checks.
REPEATS = pytest.mark.skipif(bool(os.environ.get("QUICK")), reason="QUICK leaves this to uncased BERT")
BERTS = [UNCASED, pytest.param(CASED, marks=REPEATS)]
FILES = ["*.json", "*.txt", "*.model", "model.safetensors"]
PROMPTS = ["The capital of France is [MASK].", "[MASK] wrote a naïve café review, and Zoë [MASK] it twice!"]
LINES = [
    "The mill stands by the river.",
    "",
    "In 1859, Darwin published On the Origin of Species; 中文 too.",
    "so " * 60,
]
EMBED_LENGTH = 32
CPU: Settings = {"device": "cpu", "precision": "fp32"}
CARDS = [("h100", "bf16", torch.bfloat16), ("rtx2080super", "fp16", torch.float16)]
WIKITEXT = Path(os.environ.get("REFERENCE_DATA", ""), "data/wikitext-2")


@functools.cache
def tokenizer_of(name: str) -> Any:
    return transformers.AutoTokenizer.from_pretrained(name)


class WidenedProducts(TorchDispatchMode):
    """Sums a 16-bit matrix product in fp32 and rounds it once, as PyTorch does, but in its fp32 code. Its own 16-bit
    code takes twenty times as long on a processor without such instructions."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (torch.ops.aten.mm.default, torch.ops.aten.addmm.default) and args[0].itemsize == 2:
            return func(*(each.float() for each in args), **kwargs or {}).to(args[0].dtype)
        return func(*args, **kwargs or {})


@dataclass(frozen=True)
class Released:
    name: str

    @property
    def has_nsp(self) -> bool:
        return self.name in (UNCASED, CASED)

    def model(self, dtype: torch.dtype = torch.float32) -> Any:
        kind = transformers.BertForPreTraining if self.has_nsp else transformers.AutoModelForMaskedLM
        return kind.from_pretrained(self.name, dtype=dtype).eval()

    def prompts(self) -> list[str]:
        return [prompt.replace("[MASK]", tokenizer_of(self.name).mask_token) for prompt in PROMPTS]

    @functools.cache  # noqa: B019 (an instance is only a name)
    def their_outputs(self, dtype: torch.dtype) -> Tensors:
        model, tokenizer = self.model(dtype), tokenizer_of(self.name)
        masks, means, firsts = [], [], []
        with torch.no_grad():
            for prompt in self.prompts():
                ids = tokenizer(prompt, return_tensors="pt")["input_ids"]
                masks.append(model(ids)[0][ids == tokenizer.mask_token_id].double().softmax(-1))
            for line in LINES:
                ids = tokenizer(line, return_tensors="pt", truncation=True, max_length=EMBED_LENGTH)["input_ids"]
                states = model.base_model(ids).last_hidden_state[0].double()
                means.append(states.mean(0))
                firsts.append(states[0])
        return {"fill": torch.cat(masks), "mean": torch.stack(means), "cls": torch.stack(firsts)}

    def fill(self, settings: Settings, wrapper: Sequence[object] = ()) -> tuple[torch.Tensor, torch.Tensor]:
        """The thousand likeliest ids of each mask, and their probabilities."""
        command = [*wrapper, BINARY, "fill", "--model", self.name, "--json", "--top-k=1000", *flags(settings)]
        command += self.prompts()
        masks = [mask for line in succeed(command).stdout.splitlines() for mask in json.loads(line)]
        ids, probabilities = ([[choice[key] for choice in mask] for mask in masks] for key in ("id", "probability"))
        return torch.tensor(ids), torch.tensor(probabilities, dtype=torch.float64)

    def embed(self, folder: Path, settings: Settings, wrapper: Sequence[object] = ()) -> torch.Tensor:
        settings = {**settings, "model": self.name, "out": folder / "x.npy", "seq_len": EMBED_LENGTH}
        assert (
            "1 line truncated"
            in succeed([*wrapper, BINARY, "embed", "-", *flags(settings)], text="\n".join(LINES)).stderr
        )
        return torch.from_numpy(np.load(folder / "x.npy")).double()

    def their_gradients(self, settings: Settings, dtype: torch.dtype) -> Tensors:
        model, scale = self.model(dtype), 64 if dtype == torch.float16 else 1
        batch = collate(examples_by_step(settings)[0], model.config.pad_token_id)
        labels, pairs = batch.pop("labels"), batch.pop("next_sentence_label")
        if self.has_nsp:
            states, pooled = model.bert(**batch)[:2]
            mlm, nsp = model.cls(states[labels != UNSCORED], pooled)
            loss = cross_entropy(mlm.float(), labels[labels != UNSCORED]) + cross_entropy(nsp.float(), pairs)
        else:
            logits = model(batch["input_ids"], batch["attention_mask"]).logits
            # Over XLM-R's classes, PyTorch's fp32 softmax sums to 1.00001, which moves the gradients by up to 5e-4.
            loss = cross_entropy(logits[labels != UNSCORED].double(), labels[labels != UNSCORED])
        with WidenedProducts():  # type: ignore[no-untyped-call]
            (scale * loss).backward()
        return {name: weight.grad.float() / scale for name, weight in named_weights(model)}


@functools.cache
def released(name: str) -> Released:
    try:
        snapshot_download(name, allow_patterns=FILES, ignore_patterns=["onnx/*", "openvino/*", "coreml/*"])
    except OSError as failure:
        pytest.skip(f"{name} cannot be downloaded: {failure}")
    return Released(name)


@pytest.fixture(autouse=True)
def roomy(tmp_path: Path) -> Iterator[None]:
    """These models' checkpoints take over a gigabyte."""
    yield
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("name", [UNCASED, CASED, DISTILROBERTA, *FAMILIES])
def test_fill_and_embed_agree_on_the_cpu(tmp_path: Path, name: str) -> None:
    model = released(name)
    theirs = model.their_outputs(torch.float32)
    ids, probabilities = model.fill(CPU)
    assert torch.equal(ids[:, :5], theirs["fill"].topk(5).indices)
    found = {"fill": (probabilities - theirs["fill"].gather(1, ids)).abs().max().item()}
    for pooling in ("mean", "cls"):
        found[pooling] = (model.embed(tmp_path, {**CPU, "pooling": pooling}) - theirs[pooling]).abs().max().item()
    print(found)
    assert all(error <= TOLERANCE for error in found.values()), found


def assert_at_most_twice(what: str, ours: torch.Tensor, rounded: torch.Tensor, exact: torch.Tensor) -> None:
    our_error, their_error = ((each - exact).norm().item() / exact.norm().item() for each in (ours, rounded))
    print(f"{what}: off by {our_error:.1e}, and PyTorch by {their_error:.1e}")
    assert our_error <= 2 * their_error, what


@needs_simulator
@pytest.mark.parametrize("name", [*BERTS, MODERNBERT])
@pytest.mark.parametrize(("gpu", "precision", "dtype"), CARDS)
def test_16_bit_outputs_err_at_most_twice_as_much_as_pytorch(
    tmp_path: Path, name: str, gpu: str, precision: str, dtype: torch.dtype
) -> None:
    model, simulation = released(name), Simulation(tmp_path / "report.json", gpu)
    exact, rounded = model.their_outputs(torch.float32), model.their_outputs(dtype)
    settings = {"device": "gpu", "precision": precision}
    ids, probabilities = model.fill(settings, simulation.wrapper())
    simulation.clean_report()
    assert_at_most_twice("fill", probabilities.log(), *(side["fill"].gather(1, ids).log() for side in (rounded, exact)))
    assert_at_most_twice("embed", model.embed(tmp_path, settings, simulation.wrapper()), rounded["mean"], exact["mean"])
    simulation.clean_report()


def one_step(name: str) -> Settings:
    dropout = {} if name == MODERNBERT else {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    rows = {"data": SAMPLE / "valid.txt", "seq_len": 32, "batch_size": 2, "mask_prob": 0.3}
    return {"init": name, "steps": 1, "max_grad_norm": 0, "beta1": 0, **dropout, **rows}


def our_gradients(folder: Path, settings: Settings, wrapper: Sequence[object] = ()) -> Tensors:
    """With beta1 = 0, the first moment is the gradient."""
    stored = load_file(train(folder, settings, wrapper).latest / "optimizer.safetensors")
    return {name.removesuffix(".exp_avg"): tensor for name, tensor in stored.items() if name.endswith(".exp_avg")}


def by_kind(gradients: Tensors) -> Tensors:
    """Joins the layers' tensors of each name. The keys' biases, whose gradient is zero, go with the queries'."""
    kinds: dict[str, list[torch.Tensor]] = {}
    for name, gradient in sorted(gradients.items()):
        in_layer = re.search(r"\.layers?\.\d+\.(.*)", name)
        kind = in_layer[1] if in_layer else name if ".embeddings." in name else "heads"
        kind = kind.replace("key.bias", "query.bias").replace("k_lin.bias", "q_lin.bias")
        kinds.setdefault(kind, []).append(gradient.flatten())
    return {kind: torch.cat(parts) for kind, parts in kinds.items()}


def relative_errors(found: Tensors, exact: Tensors) -> dict[str, float]:
    return {kind: ((each - exact[kind]).norm() / exact[kind].norm()).item() for kind, each in found.items()}


@pytest.mark.parametrize("name", [*BERTS, *FAMILIES])
def test_gradients_agree_on_the_cpu_and_the_checkpoint_loads(tmp_path: Path, name: str) -> None:
    model, settings = released(name), {**one_step(name), **CPU}
    exact, limit = by_kind(model.their_gradients(settings, torch.float32)), TOLERANCE
    if name == MODERNBERT:
        # Its gradients are so ill-conditioned that PyTorch's own, in fp32, can be further than that from float64's.
        rounded, exact = exact, by_kind(model.their_gradients(settings, torch.float64))
        limit = max(limit, *relative_errors(rounded, exact).values())
    found = relative_errors(by_kind(our_gradients(tmp_path, settings)), exact)
    print(f"at worst {max(found.values()):.1e}, with a limit of {limit:.1e}")
    assert all(error <= limit for error in found.values()), found

    kind = transformers.AutoModelForPreTraining if model.has_nsp else transformers.AutoModelForMaskedLM
    _, report = kind.from_pretrained(tmp_path / "latest", output_loading_info=True)
    assert not any(report.values()), report
    ours, theirs = transformers.AutoTokenizer.from_pretrained(tmp_path / "latest"), tokenizer_of(name)
    assert ours(LINES + model.prompts()) == theirs(LINES + model.prompts())
    assert ours(*model.prompts()) == theirs(*model.prompts())


@needs_simulator
@pytest.mark.parametrize("name", BERTS)
@pytest.mark.parametrize(("gpu", "precision", "dtype"), CARDS)
def test_16_bit_gradients_err_at_most_twice_as_much_as_pytorch(
    tmp_path: Path, name: str, gpu: str, precision: str, dtype: torch.dtype
) -> None:
    model, simulation = released(name), Simulation(tmp_path / "report.json", gpu)
    settings = {**one_step(name), "device": "gpu", "precision": precision}
    exact, rounded = (by_kind(model.their_gradients(settings, each)) for each in (torch.float32, dtype))
    for kind, ours in by_kind(our_gradients(tmp_path / "run", settings, simulation.wrapper())).items():
        assert_at_most_twice(kind, ours, rounded[kind], exact[kind])
    simulation.clean_report()


@pytest.mark.parametrize("name", BERTS)
def test_bf16_on_the_cpu_errs_at_most_twice_as_much_as_pytorch(tmp_path: Path, name: str) -> None:
    model, device = released(name), {**CPU, "precision": "bf16"}
    exact, rounded = model.their_outputs(torch.float32), model.their_outputs(torch.bfloat16)
    ids, probabilities = model.fill(device)
    assert_at_most_twice("fill", probabilities.log(), *(side["fill"].gather(1, ids).log() for side in (rounded, exact)))
    assert_at_most_twice("embed", model.embed(tmp_path, device), rounded["mean"], exact["mean"])
    settings = {**one_step(name), **device}
    exact, rounded = (by_kind(model.their_gradients(settings, each)) for each in (torch.float32, torch.bfloat16))
    for kind, ours in by_kind(our_gradients(tmp_path / "run", settings)).items():
        assert_at_most_twice(kind, ours, rounded[kind], exact[kind])


@pytest.mark.skipif(not WIKITEXT.is_dir(), reason="REFERENCE_DATA does not hold WikiText-2")
@pytest.mark.parametrize(("name", "capital"), [(UNCASED, "paris"), pytest.param(CASED, "Paris", marks=REPEATS)])
def test_eval_agrees_and_a_short_run_lowers_it(tmp_path: Path, name: str, capital: str) -> None:
    model, text = released(name), tmp_path / "valid.txt"
    text.write_text("".join((WIKITEXT / "valid.txt").read_text().splitlines(keepends=True)[:36]))

    def evaluate(folder: object) -> Any:
        return json.loads(
            succeed([BINARY, "eval", "--model", folder, "--data", text, "--json", "--nsp=false", *flags(CPU)]).stdout
        )

    ours = evaluate(model.name)
    command = [BINARY, "batches", "--json", "--evaluation", "--init", model.name, "--eval_data", text, "--nsp=false"]
    batch = collate(json_lines(succeed([*command, "--steps=1"]).stdout))
    labels, _ = batch.pop("labels"), batch.pop("next_sentence_label")
    with torch.no_grad():
        reference = model.model()
        logits = reference.cls.predictions(reference.bert(**batch).last_hidden_state[labels != UNSCORED])
    assert ours["masked_tokens"] == len(logits) > 200
    assert ours["mlm_loss"] == pytest.approx(cross_entropy(logits, labels[labels != UNSCORED]).item(), rel=TOLERANCE)

    settings = {"init": model.name, "data": WIKITEXT / "train.txt", "steps": 20, "batch_size": 4, "nsp": False, **CPU}
    checkpoint = train(tmp_path / "run", settings).latest
    after = evaluate(checkpoint)["mlm_loss"]
    print(f"{ours['mlm_loss']:.3f} before and {after:.3f} after")
    assert after < ours["mlm_loss"] - 0.1

    guesses = transformers.pipeline("fill-mask", str(checkpoint), device="cpu")(PROMPTS[0])
    assert guesses[0]["token_str"] == capital
    _, report = transformers.AutoModelForSequenceClassification.from_pretrained(checkpoint, output_loading_info=True)
    assert set(report["missing_keys"]) == {"classifier.weight", "classifier.bias"}
