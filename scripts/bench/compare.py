"""Runs `pretrain bench` and torch_peer.py on the CPU, one process at a time, and prints the ratios and the scaling."""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

PEER = Path(__file__).with_name("torch_peer.py")
SEQ_LEN, VOCAB_SIZE = 128, 30522
SPEED_TARGET, ADAPTER_TARGET = 1.5, 2 / 3
SCALE = 10
# A shared machine's speed drifts, so the two sides take turns, and each keeps its best.
ROUNDS = 3
# glibc returns each large tensor's pages when it is freed, and faulting them in again can cost PyTorch a third of its
# speed. With these it keeps them, as huge pages.
KEEP_PAGES = f"GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={2**40}:glibc.malloc.hugetlb=1"
LENGTHS = (1024, 2048, 4096, 8192)


@dataclass(frozen=True)
class Workload:
    config: str
    batch_size: int
    layers: int
    steps: int


WORKLOADS = {
    "tiny": Workload("bert_tiny.cfg", batch_size=32, layers=2, steps=10),
    "mini": Workload("bert_mini.cfg", batch_size=32, layers=4, steps=6),
    "base": Workload("bert_base.cfg", batch_size=8, layers=12, steps=3),
}


@dataclass(frozen=True)
class Result:
    name: str
    device: str
    precision: str
    tokens_per_s: float
    step_s: float
    memory_mib: float


def measure(name: str, command: list[str], flags: dict[str, object]) -> Result:
    command = command + [f"--{key}={value}" for key, value in flags.items()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{done.stderr}\nThis command ended with status {done.returncode}: {' '.join(command)}")
    found = json.loads(done.stdout)
    step_s, memory_mib = 1 / found["steps_per_s"], found["peak_memory_bytes"] / 2**20
    return Result(name, found["device"], found["precision"], found["tokens_per_s"], step_s, memory_mib)


@dataclass(frozen=True)
class Runner:
    binary: str
    threads: int

    def flags(self, workload: Workload) -> dict[str, object]:
        return {
            "config": workload.config,
            "device": "cpu",
            "threads": self.threads,
            "batch_size": workload.batch_size,
            "micro_batch": workload.batch_size,
            "seq_len": SEQ_LEN,
            "vocab_size": VOCAB_SIZE,
            "steps": workload.steps,
        }

    def ours(self, workload: Workload, **changes: object) -> Result:
        return measure("pretrain", [self.binary, "bench", "--json"], self.flags(workload) | changes)

    def theirs(self, workload: Workload, precision: str, setup: str, compiled: bool) -> Result:
        name = f"PyTorch, {setup}" + (", compiled" if compiled else "")
        command = [sys.executable, str(PEER), *(["--compile"] if compiled else [])]
        command = command if setup == "stock" else ["env", KEEP_PAGES, *command]
        warmup = 1 if setup == "stock" else 2
        steps = max(workload.steps // 2, 1) if setup == "stock" else workload.steps  # the slowest by far
        changes = {"precision": precision, "setup": setup, "warmup": warmup, "steps": steps}
        return measure(name, command, self.flags(workload) | changes)


def shown(result: Result) -> Result:
    print(f"  {result.name:<30}{result.precision:<10}{result.tokens_per_s:>10,.0f}{result.memory_mib:>12,.0f}")
    return result


def fastest(results: Iterable[Result]) -> Result:
    return max(results, key=lambda result: result.tokens_per_s)


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def compare(runner: Runner, workload: Workload, precisions: list[str], with_compile: bool) -> None:
    print(f"\n{f'{workload.config}, {workload.batch_size} x {SEQ_LEN}':<32}{'precision':<10}  tokens/s    peak MiB")
    setups = [("stock", False), *([("tuned", True)] if with_compile else [])]
    peers: list[Result] = []
    # fp32 comes first and so is compared only with fp32; bf16 must then beat the fastest set-up of either precision.
    for precision in precisions:
        rounds = [
            (runner.ours(workload, precision=precision), runner.theirs(workload, precision, "tuned", False))
            for _ in range(ROUNDS)
        ]
        ours, tuned = (shown(fastest(side)) for side in zip(*rounds, strict=True))
        peers += [tuned, *(shown(runner.theirs(workload, precision, setup, compiled)) for setup, compiled in setups)]
        best = fastest(peers)
        speed, memory = ours.tokens_per_s / best.tokens_per_s, ours.memory_mib / best.memory_mib
        print(f"  Against the fastest ({best.name}, {best.precision}):")
        print(f"    {speed:.2f} times the speed (at least {SPEED_TARGET}: {verdict(speed >= SPEED_TARGET)})")
        print(f"    {memory:.3f} times the memory")


def show_scaling(runner: Runner, workload: Workload) -> None:
    print(f"\nScaling of {workload.config} (linear is {SCALE})")
    step_s = runner.ours(workload).step_s
    rows, layers = SCALE * workload.batch_size, SCALE * workload.layers
    wider = runner.ours(workload, batch_size=rows, micro_batch=rows, steps=2)
    print(f"  {SCALE} times the batch, in one pass: {wider.step_s / step_s:.1f} times the time")
    deeper = runner.ours(workload, num_hidden_layers=layers, steps=2)
    print(f"  {SCALE} times the layers: {deeper.step_s / step_s:.1f} times the time")


def show_length(runner: Runner) -> None:
    workload = Workload("bert_tiny.cfg", batch_size=1, layers=2, steps=1)
    print(f"\nMemory of {workload.config} with one row (linear is the same figure for each added token)")
    peaks = [runner.ours(workload, seq_len=each, max_position_embeddings=LENGTHS[-1]).memory_mib for each in LENGTHS]
    for i in range(1, len(LENGTHS)):
        kib = 1024 * (peaks[i] - peaks[i - 1]) / (LENGTHS[i] - LENGTHS[i - 1])
        print(
            f"  {LENGTHS[i - 1]} to {LENGTHS[i]} tokens: {peaks[i - 1]:.0f} to {peaks[i]:.0f} MiB, {kib:.0f} KiB each"
        )


def show_adapters(runner: Runner) -> None:
    workload = Workload("bert_base_adapter.cfg", batch_size=8, layers=12, steps=2)
    print(f"\n{f'{workload.config}, {workload.batch_size} x {SEQ_LEN}':<32}{'precision':<10}  tokens/s    peak MiB")
    rounds = [(runner.ours(workload), runner.ours(workload, adapter_size=0)) for _ in range(ROUNDS)]
    names = ("adapters", "all weights")
    adapted, full = (shown(replace(fastest(side), name=name)) for name, *side in zip(names, *rounds, strict=True))
    time = adapted.step_s / full.step_s
    print(f"    {time:.2f} times the time (at most {ADAPTER_TARGET:.2f}: {verdict(time <= ADAPTER_TARGET)})")
    print(f"    {adapted.memory_mib / full.memory_mib:.2f} times the memory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="./pretrain")
    parser.add_argument("--threads", type=int, default=2, help="for both sides (default: 2)")
    parser.add_argument("--models", nargs="*", choices=list(WORKLOADS), default=list(WORKLOADS), help="to compare")
    parser.add_argument(
        "--scale", nargs="*", choices=list(WORKLOADS), default=["mini"], help="to scale (default: mini)"
    )
    parser.add_argument("--compile", action="store_true", help="try torch.compile too, which takes minutes per model")
    arguments = parser.parse_args()
    if not Path(arguments.binary).is_file():
        parser.error(f"{arguments.binary}: no such file; run make, or name the binary with --binary")
    runner = Runner(str(Path(arguments.binary).resolve()), arguments.threads)

    probe = runner.ours(WORKLOADS["tiny"], steps=1, precision="auto")
    print(f"{probe.device}. Whole optimizer steps with dropout, by the wall clock: keep the machine idle.")
    print("PyTorch is `stock` (transformers as it comes) or `tuned`:")
    print("SDPA, fused AdamW, a masked-only head, and an allocator that keeps its pages.")
    if probe.precision == "fp32":
        print("bf16 and autocast are skipped: this processor has no bf16 instructions, and fp32 is faster on it.")
    if not arguments.compile:
        print("torch.compile is skipped: BENCH_FLAGS=--compile adds it.")
    precisions = list(dict.fromkeys(["fp32", probe.precision]))
    for name in arguments.models:
        compare(runner, WORKLOADS[name], precisions, arguments.compile)
    for name in arguments.scale:
        show_scaling(runner, WORKLOADS[name])
    show_length(runner)
    show_adapters(runner)


if __name__ == "__main__":
    main()
