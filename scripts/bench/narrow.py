"""Measures what fp8 and fp16 accumulation cost in quality, beside bf16.

`learning` trains the tiny presets in each arithmetic and prints their last validation losses. `gradients` prints how
far one step's gradients on a pretrained model lie from those of fp32. On the CPU, the binary must be the one that
emulates a GPU's rounding; with --device gpu the card's own is measured. A finished run in --out is not made again.
"""

import argparse
import json
import math
import subprocess
from pathlib import Path

from safetensors.numpy import load_file

ARITHMETICS = {
    "bf16": ["--precision=bf16"],
    "fp16 accumulation": ["--fp16_accumulation=true"],
    "fp8": ["--precision=fp8"],
}


def train(given: argparse.Namespace, name: str, words: list[str]) -> Path:
    folder = Path(given.out, name.replace(" ", "_"))
    shared = [f"--data={given.train}", f"--device={given.device}", f"--threads={given.threads}", f"--out={folder}"]
    subprocess.run([given.binary, *shared, *words], check=True)
    return folder


def validation_loss(given: argparse.Namespace, preset: str, arithmetic: str) -> float:
    recipe = [f"--config={preset}", f"--eval_data={given.valid}", f"--vocab={given.vocab}", "--nsp=false"]
    folder = train(given, f"{preset} {arithmetic}", [*recipe, f"--steps={given.steps}", *ARITHMETICS[arithmetic]])
    lines = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    return [float(line["eval_mlm_loss"]) for line in lines if "eval_mlm_loss" in line][-1]


def report_learning(given: argparse.Namespace) -> None:
    losses = {preset: [validation_loss(given, preset, each) for each in ARITHMETICS] for preset in given.presets}
    print(f"| validation loss after {given.steps:,} steps | {' | '.join(ARITHMETICS)} |")
    print("|---" * (1 + len(ARITHMETICS)) + "|")
    for preset, row in losses.items():
        print(f"| `{preset}.cfg` | {' | '.join(f'{loss:.3f}' for loss in row)} |")


def gradients_file(given: argparse.Namespace, name: str, words: list[str]) -> Path:
    """With beta1 = 0 the first moments are the last step's gradients. The first step only finds fp8's scales, and the
    rate is too small to move a weight."""
    step = ["--steps=2", "--beta1=0", "--learning_rate=1e-20", "--warmup_steps=0", "--max_grad_norm=0"]
    batch = [f"--init={given.init}", f"--batch_size={given.batch_size}", "--seq_len=128", f"--nsp={given.nsp}"]
    return (
        train(given, f"gradients {name} nsp {given.nsp}", [*step, *batch, *words]) / "latest" / "optimizer.safetensors"
    )


def report_gradients(given: argparse.Namespace) -> None:
    moments = load_file(gradients_file(given, "fp32", ["--precision=fp32"]))
    exact = {name: values for name, values in moments.items() if name.endswith(".exp_avg")}
    files = {arithmetic: gradients_file(given, arithmetic, words) for arithmetic, words in ARITHMETICS.items()}
    sizes = {name: float((values**2).sum(dtype="float64")) for name, values in exact.items()}
    matrices = [name for name in exact if exact[name].ndim == 2 and sizes[name] > 0]
    print("| arithmetic | relative error of the gradient | of the worst matrix |\n|---|---|---|")
    for arithmetic, path in files.items():
        found = load_file(path)
        errors = {name: float(((found[name] - exact[name]) ** 2).sum(dtype="float64")) for name in exact}
        whole = math.sqrt(sum(errors.values()) / sum(sizes.values()))
        worst, name = max((math.sqrt(errors[name] / sizes[name]), name) for name in matrices)
        print(f"| {arithmetic} | {whole:.1%} | {worst:.1%}, {name.removesuffix('.exp_avg')} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", required=True)
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--train", required=True, help="the training text")
    shared.add_argument("--device", default="cpu")
    shared.add_argument("--threads", type=int, default=0)
    shared.add_argument("--out", default="runs/narrow")
    commands = parser.add_subparsers(required=True)
    learning = commands.add_parser("learning", parents=[shared])
    learning.add_argument("--valid", required=True, help="the validation text")
    learning.add_argument("--vocab", required=True)
    learning.add_argument("--steps", type=int, default=2000)
    learning.add_argument("--presets", nargs="+", default=["modern_tiny", "bert_tiny"])
    learning.set_defaults(report=report_learning)
    gradients = commands.add_parser("gradients", parents=[shared])
    gradients.add_argument("--init", default="google-bert/bert-base-uncased")
    gradients.add_argument("--batch-size", type=int, default=32)
    gradients.add_argument("--nsp", choices=["true", "false"], default="false")
    gradients.set_defaults(report=report_gradients)
    given = parser.parse_args()
    given.report(given)


if __name__ == "__main__":
    main()
