"""Times whole optimizer steps of BERT in PyTorch, as `pretrain bench` does, and prints one line of JSON.

`--setup stock` is transformers as it comes: BertForPreTraining with its default attention, logits at every position and
torch's default AdamW. `--setup tuned` is what a careful user would make of it: SDPA, fused AdamW, and the vocabulary
projection at the masked positions alone. Both run dropout, NSP and clipping on full rows of random tokens. Neither is
given an attention mask, which leaves PyTorch its fastest kernels.
"""

import argparse
import json
import platform
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import cross_entropy
from transformers import BertConfig, BertForPreTraining

PRESETS = Path(__file__).resolve().parents[2] / "data" / "configs"
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
SIZE_KEYS = ("hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size", "max_position_embeddings")
DROPOUT_KEYS = ("hidden_dropout_prob", "attention_probs_dropout_prob")
UNSCORED = -100


@dataclass
class Batch:
    ids: torch.Tensor
    types: torch.Tensor
    labels: torch.Tensor  # UNSCORED where a position is not masked
    masked: torch.Tensor  # flat positions; as many in every batch, so that a compiled graph keeps its shapes
    next_labels: torch.Tensor


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--config", required=True, help="a .cfg file or a preset's name, for the model's shape")
    parser.add_argument("--setup", choices=["stock", "tuned"], default="tuned")
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    parser.add_argument("--precision", choices=list(DTYPES), default="fp32", help="16 bits means autocast")
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    parser.add_argument("--batch_size", type=int, help="rows a step (default: the config's)")
    parser.add_argument("--micro_batch", type=int, help="rows per pass (default: the whole batch)")
    parser.add_argument("--seq_len", type=int, help="(default: the config's)")
    parser.add_argument("--vocab_size", type=int, default=30522)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--warmup", type=int, default=2, help="untimed steps")
    parser.add_argument("--threads", type=int, help="(default: PyTorch's choice)")
    arguments = parser.parse_args()
    for name, value in vars(arguments).items():
        if type(value) is int and value < 1:
            parser.error(f"--{name} must be at least 1")
    return arguments


def read_config(name: str) -> dict[str, str]:
    path = Path(name) if Path(name).is_file() else PRESETS / name
    if not path.is_file():
        sys.exit(f"{name}: no such file, and no such preset in {PRESETS}")
    pairs = (line.partition("#")[0].partition("=") for line in path.read_text(encoding="utf-8-sig").splitlines())
    return {key.strip().lower(): value.strip() for key, equals, value in pairs if equals}


def random_batch(rows: int, seq_len: int, vocab_size: int, mask_prob: float, device: torch.device) -> Batch:
    ids = torch.randint(vocab_size, (rows, seq_len), device=device)
    types = (torch.arange(seq_len, device=device) >= seq_len // 2).long().repeat(rows, 1)
    columns = torch.rand(rows, seq_len, device=device).argsort()[:, : max(1, round(mask_prob * (seq_len - 3)))]
    labels = torch.full_like(ids, UNSCORED).scatter(1, columns, ids.gather(1, columns))
    masked = (columns + seq_len * torch.arange(rows, device=device)[:, None]).flatten()
    return Batch(ids, types, labels, masked, torch.randint(2, (rows,), device=device))


def stock_loss(model: Any, batch: Batch) -> Any:
    return model(batch.ids, token_type_ids=batch.types, labels=batch.labels, next_sentence_label=batch.next_labels).loss


def tuned_loss(model: Any, batch: Batch) -> Any:
    encoded = model.bert(batch.ids, token_type_ids=batch.types)
    hidden = encoded.last_hidden_state.flatten(0, 1).index_select(0, batch.masked)
    logits, next_logits = model.cls(hidden, encoded.pooler_output)
    return cross_entropy(logits, batch.labels.flatten()[batch.masked]) + cross_entropy(next_logits, batch.next_labels)


def make_step(arguments: argparse.Namespace, keys: dict[str, str], device: torch.device) -> Callable[[], torch.Tensor]:
    tuned = arguments.setup == "tuned"
    shape: dict[str, Any] = {key: int(keys[key]) for key in SIZE_KEYS if key in keys}
    shape |= {key: float(keys[key]) for key in DROPOUT_KEYS if key in keys}
    shape |= {"attn_implementation": "sdpa"} if tuned else {}
    model: Any = BertForPreTraining(BertConfig(vocab_size=arguments.vocab_size, **shape))
    model.to(device).train()
    parameters = list(model.parameters())
    groups = [
        {"params": [each for each in parameters if each.dim() > 1], "weight_decay": 0.01},
        {"params": [each for each in parameters if each.dim() == 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=1e-4, fused=True if tuned else None)
    scaler = torch.GradScaler(device.type, enabled=arguments.precision == "fp16")
    find_loss: Callable[[Any, Batch], Any] = tuned_loss if tuned else stock_loss
    if arguments.compile:
        find_loss = torch.compile(find_loss, dynamic=False)

    # Made once, so that PyTorch pays nothing for its data.
    rows, micro = arguments.batch_size, arguments.micro_batch or arguments.batch_size
    mask_prob = float(keys.get("mask_prob", 0.15))
    sizes = [min(micro, rows - first) for first in range(0, rows, micro)]
    batches = [random_batch(size, arguments.seq_len, arguments.vocab_size, mask_prob, device) for size in sizes]

    def step() -> torch.Tensor:
        total = torch.zeros((), device=device)
        for batch in batches:
            with torch.autocast(device.type, DTYPES[arguments.precision], enabled=arguments.precision != "fp32"):
                loss = find_loss(model, batch) * (len(batch.ids) / rows)
            scaler.scale(loss).backward()
            total += loss.detach()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True if tuned else None)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        return total

    return step


def system_fact(path: str, label: str) -> str:
    lines = Path(path).read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(label)), "")


def describe_device(device: torch.device) -> tuple[str, int]:
    """Its name, and the most memory that this process has held on it."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device), torch.cuda.max_memory_reserved(device)
    name = system_fact("/proc/cpuinfo", "model name") or platform.machine()
    return f"{name} ({torch.get_num_threads()} threads)", 1024 * int(
        system_fact("/proc/self/status", "VmHWM").split()[0]
    )


def main() -> None:
    arguments = parse_arguments()
    keys = read_config(arguments.config)
    for name in ("batch_size", "seq_len"):
        if not getattr(arguments, name) and name not in keys:
            sys.exit(f"{arguments.config} does not set {name}; give --{name}")
        setattr(arguments, name, getattr(arguments, name) or int(keys[name]))
    device = torch.device(arguments.device)
    if device.type == "cuda" and not torch.cuda.is_available():
        sys.exit(f"PyTorch {torch.__version__} finds no GPU; use --device cpu, or install a build for this driver")
    if arguments.threads:
        torch.set_num_threads(arguments.threads)
    torch.manual_seed(0)
    step = make_step(arguments, keys, device)

    def run(steps: int) -> float:
        """Reading the last loss waits for the device, optimizer step included, since both are on one stream."""
        return [step() for _ in range(steps)][-1].item()

    run(arguments.warmup)
    start_s, start_cpu_s = time.perf_counter(), time.process_time()
    loss = run(arguments.steps)
    steps_per_s = arguments.steps / (time.perf_counter() - start_s)
    cpu_s_per_step = (time.process_time() - start_cpu_s) / arguments.steps
    name, peak_bytes = describe_device(device)
    result = {
        "device": name,
        "precision": arguments.precision,
        "setup": arguments.setup,
        "compile": arguments.compile,
        "torch": torch.__version__,
        "steps_per_s": steps_per_s,
        "tokens_per_s": steps_per_s * arguments.batch_size * arguments.seq_len,
        "cpu_s_per_step": cpu_s_per_step,
        "peak_memory_bytes": peak_bytes,
        "loss": loss,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
