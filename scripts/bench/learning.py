"""Trains bert_tiny.cfg and modern_tiny.cfg on the CPU, in pretrain and in transformers, and plots loss against time.

transformers gets the same recipe and the same masked rows, made beforehand, with SDPA, fused AdamW and the vocabulary
projection at the masked positions alone. It has no mask between the examples of a row, which leaves it its fastest
kernels. Neither side's time includes evaluation. A curve that is already in --out is not made again.
"""

import argparse
import json
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from matplotlib.figure import Figure
from torch.nn.functional import cross_entropy

from torch_peer import UNSCORED, read_config

PRESETS = {"modern_tiny": "ModernBERT", "bert_tiny": "BERT"}
ROWS, SEQ_LEN, EVAL_EVERY = 32, 128, 250
Curve = list[tuple[int, float, float]]  # step, seconds, validation loss


@dataclass(frozen=True)
class Run:
    arguments: argparse.Namespace
    preset: str

    @property
    def folder(self) -> Path:
        return Path(self.arguments.out, self.preset)

    def pretrain(self, *words: object) -> str:
        given = self.arguments
        data = ["--data", given.train, "--eval_data", given.valid, "--vocab", given.vocab, "--nsp=false"]
        rows = [f"--batch_size={ROWS}", f"--seq_len={SEQ_LEN}", f"--steps={given.steps}", f"--threads={given.threads}"]
        command = [given.binary, *words[:1], "--config", self.preset, "--device=cpu", *data, *rows, *words[1:]]
        return subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True, check=True).stdout

    def ours(self) -> Curve:
        self.pretrain("train", "--out", self.folder, "--precision=fp32", f"--eval_every={EVAL_EVERY}", "--log_every=10")
        curve, step, seconds = [], 0, 0.0
        for line in map(json.loads, (self.folder / "metrics.jsonl").read_text().splitlines()):
            seconds += (line["step"] - step) * ROWS * SEQ_LEN / line["tokens_per_s"]
            step = line["step"]
            if "eval_mlm_loss" in line:
                curve.append((step, seconds, line["eval_mlm_loss"]))
        return curve

    def batches(self, *words: object) -> list[torch.Tensor]:
        """Each step's ids and labels, as [2, rows, tokens]."""
        steps: dict[int, torch.Tensor] = {}
        for example in map(json.loads, self.pretrain("batches", "--json", *words).splitlines()):
            if example["step"] not in steps:
                steps[example["step"]] = torch.tensor([0, UNSCORED]).view(2, 1, 1).repeat(1, ROWS, SEQ_LEN)
            values = torch.tensor([example["input_ids"], example["labels"]])
            steps[example["step"]][:, example["row"], example["column"] :][:, : values.shape[1]] = values
        return list(steps.values())

    def theirs(self) -> Curve:
        keys = read_config(str(self.folder / "config.cfg"))
        torch.manual_seed(0)
        torch.set_num_threads(self.arguments.threads)
        config = transformers.AutoConfig.from_pretrained(self.folder / "latest")
        model = transformers.AutoModelForMaskedLM.from_config(config, attn_implementation="sdpa")
        optimizer, schedule = make_optimizer(model, keys)
        training, validation = self.batches(), self.batches("--evaluation")
        curve, seconds = [], 0.0
        for step, batch in enumerate(training, start=1):
            start = time.perf_counter()
            summed_loss(model.train(), batch).div((batch[1] != UNSCORED).sum()).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), float(keys["max_grad_norm"]), foreach=True)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            seconds += time.perf_counter() - start
            if step % EVAL_EVERY and step < len(training):
                continue
            with torch.no_grad():
                total = sum(summed_loss(model.eval(), each).item() for each in validation)
            curve.append((step, seconds, total / sum(int((each[1] != UNSCORED).sum()) for each in validation)))
            print(f"transformers, step {step}: {curve[-1][2]:.3f} after {seconds:.0f} s")
            if seconds >= 60 * self.arguments.peer_minutes:
                break
        return curve


def summed_loss(model: Any, batch: torch.Tensor) -> torch.Tensor:
    scored = batch[1] != UNSCORED
    states = model.base_model(batch[0]).last_hidden_state[scored]
    logits = model.cls(states) if model.config.model_type == "bert" else model.decoder(model.head(states))
    return cross_entropy(logits, batch[1][scored], reduction="sum")


def make_optimizer(model: Any, keys: dict[str, str]) -> tuple[torch.optim.Optimizer, Any]:
    groups = [
        {"params": [each for each in model.parameters() if (each.dim() > 1) == decays], "weight_decay": decay}
        for decays, decay in ((True, float(keys["weight_decay"])), (False, 0.0))
    ]
    betas = (float(keys["beta1"]), float(keys["beta2"]))
    optimizer = torch.optim.AdamW(groups, float(keys["learning_rate"]), betas, float(keys["epsilon"]), fused=True)
    is_wsd = keys["schedule"] == "wsd"
    name, decay = ("warmup_stable_decay", {"num_decay_steps": int(keys["decay_steps"])}) if is_wsd else ("linear", None)
    return optimizer, transformers.get_scheduler(name, optimizer, int(keys["warmup_steps"]), int(keys["steps"]), decay)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", default="./pretrain")
    for name in ("train", "valid", "vocab"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--threads", type=int, default=2, help="for both sides (default: 2)")
    parser.add_argument(
        "--peer-minutes", type=float, default=float("inf"), help="stop transformers' runs after so long"
    )
    parser.add_argument("--out", default="runs/learning", help="for the runs, the curves and learning.png")
    arguments = parser.parse_args()

    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes = figure.subplots()
    for side, style in (("pretrain", "o-"), ("transformers", "o--")):
        for colour, (preset, name) in enumerate(PRESETS.items()):
            run, path = Run(arguments, preset), Path(arguments.out, f"{preset}-{side}.json")
            if not path.exists():
                path.write_text(json.dumps(run.ours() if side == "pretrain" else run.theirs()))
            steps, seconds, losses = zip(*json.loads(path.read_text()), strict=True)
            label = f"{name}, {side}: {losses[-1]:.2f} after {steps[-1]:,} steps"
            axes.plot([each / 60 for each in seconds], losses, style, color=f"C{colour}", markersize=4, label=label)
            print(f"{label}, {seconds[-1]:.0f} s")
    axes.set(xlabel=f"minutes of training on {arguments.threads} CPU threads", ylabel="validation loss", xlim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(Path(arguments.out, "learning.png"), dpi=110)


if __name__ == "__main__":
    main()
