"""What `make gpu-check` reports when things go wrong. Its flow on a sound card is a stage of .ci/run."""

import os
import re
import subprocess
from pathlib import Path

from runs import BINARY
from simulated import GPUSIM, needs_simulator

pytestmark = needs_simulator

SCRIPT = Path(__file__).parents[2] / "scripts/gpu-check/run.sh"
GPU_TESTS = Path(os.environ.get("PRETRAIN_BUILD", "build")) / "tests/ops/test_gpu"

FAULT_FINDING_SANITIZER = """echo '========= Invalid __global__ read of size 16 bytes'; exit 1"""
REFUSING_SANITIZER = (
    """echo '========= Error: Device not supported.'; echo '========= ERROR SUMMARY: 1 error'; exit 1"""
)
PEER_THAT_FITS_ONE_ROW = """
case "$*" in
-c*) ;;
*--eval_data*) echo '{"loop_seconds": 1.5, "eval_accuracy": 0.625}' ;;
*--compile*) echo 'no working compiler' >&2; exit 1 ;;
*'--micro_batch 1 '*) echo '{"steps_per_s": 1.0, "tokens_per_s": 0.5, "loss": 7.0}' ;;
*) echo 'CUDA out of memory' >&2; exit 1 ;;
esac"""


def check(
    folder: Path, gpus: int, limit_seconds: int = 1800, sanitizer: str = FAULT_FINDING_SANITIZER
) -> tuple[int, str, dict[str, str]]:
    """The exit status, the report and each stage's result."""
    for name, script in (("compute-sanitizer", sanitizer), ("peer", PEER_THAT_FITS_ONE_ROW)):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    variables = {
        "PATH": f"{folder}:{os.environ['PATH']}",
        "PRETRAIN": str(BINARY),
        "PYTHON": str(folder / "peer"),
        "SIZE": "tiny",
        "CASES": "*gather*",
        "LIMIT_SECONDS": str(limit_seconds),
    }
    command = [GPUSIM, "--gpus", str(gpus), "--", str(SCRIPT), str(folder / "report.txt"), str(GPU_TESTS)]
    status = subprocess.run(command, env=os.environ | variables, capture_output=True, check=False).returncode
    report = (folder / "report.txt").read_text()
    return status, report, dict(re.findall(r"^(.*?) +\d+ s  (.*)$", report.partition("== summary")[2], re.MULTILINE))


def test_goes_on_past_failures_and_reports_them(tmp_path: Path) -> None:
    status, report, results = check(tmp_path, gpus=2)
    assert status == 1
    assert results == {
        "machine": "ok",
        "tests on the card": "ok",
        "GPU against CPU, fp32": "ok",
        "GPU against CPU, 16 bits": "ok",
        "GPU against CPU, specialized kernels": "ok",
        "GPU against CPU, ModernBERT": "ok",
        "GPU against CPU, fp16 accumulation": "ok",
        "GPU against CPU, fp8": "ok",
        "two GPUs over NCCL against CPU": "ok",
        "compute-sanitizer, memory": "FAILED",
        "compute-sanitizer, races": "FAILED",
        "bert_tiny at 64 tokens": "ok",
        "modern_tiny at 64 tokens": "ok",
        "bert_tiny at 64 tokens, packed text": "ok",
        "bert_tiny at 64 tokens, fp16 accumulation": "ok",
        "bert_tiny at 64 tokens, fp8": "ok",
        "bert_tiny at 64 tokens, all GPUs": "ok",
        "fine-tuning beside transformers": "ok",
        "bert_tiny at 64 tokens, transformers as it comes": "ok",
        "bert_tiny at 64 tokens, PyTorch tuned and compiled": "FAILED",
    }, report
    for part in (
        "Invalid __global__ read",
        "no working compiler",
        "attention backward",
        "for communication",
        "hopper-gelu-gemm",
        "1.5 s in its training loop; accuracy 0.6250",
    ):
        assert part in report
    ratio = re.search(r"pretrain (\d+) tokens/s, PyTorch \d+ \(1 rows per pass\): ([\d.]+) times", report)
    assert ratio
    assert float(ratio[2]) == 2 * int(ratio[1])


def test_nothing_passes_without_a_gpu(tmp_path: Path) -> None:
    status, report, results = check(tmp_path, gpus=0)
    assert status == 1
    assert "no usable GPU" in report
    assert set(results.values()) == {"FAILED", "skipped"}


def test_a_sanitizer_that_refuses_the_device_is_skipped(tmp_path: Path) -> None:
    _, report, results = check(tmp_path, gpus=0, sanitizer=REFUSING_SANITIZER)
    assert [result for stage, result in results.items() if "sanitizer" in stage] == ["skipped", "skipped"]
    assert "Device not supported" in report


def test_stages_past_the_time_limit_do_not_pass(tmp_path: Path) -> None:
    status, _, results = check(tmp_path, gpus=1, limit_seconds=0)
    assert status == 1
    assert set(results.values()) == {"FAILED (out of time)", "skipped"}
