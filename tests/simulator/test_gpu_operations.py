"""The programs of `make test` that need a GPU, on simulated ones."""

import re
from pathlib import Path

import pytest

from runs import BUILD, ROOT, succeed
from simulated import Simulation, needs_simulator

pytestmark = needs_simulator

PROGRAMS = sorted(str(source.relative_to(ROOT).with_suffix("")) for source in ROOT.glob("tests/*/test_gpu.c"))


VARIANTS = ["warp-norm", "wanted-queries", "window-attention", "short-examples"]
HOPPER_VARIANTS = ["hopper-attention", "hopper-attention-forward", "hopper-attention-backward", "hopper-gelu-gemm"]


# Turing has neither bf16 nor fp8.
@pytest.mark.parametrize(("gpu", "precisions"), [("h100", "fp32 bf16 fp16"), ("rtx2080super", "fp32 fp16")])
@pytest.mark.parametrize("program", PROGRAMS)
def test_gpu_cases_pass(tmp_path: Path, program: str, gpu: str, precisions: str) -> None:
    simulation = Simulation(tmp_path / "report.json", gpu, ["--seed", "5"])
    done = succeed([*simulation.wrapper(), BUILD / program], {"CMOCKA_MESSAGE_OUTPUT": "STDOUT"})
    passed = set(re.findall(r"\[ +OK \] (\S+) (\w+):", done.stdout + done.stderr))
    variants = VARIANTS + (HOPPER_VARIANTS if gpu == "h100" else []) if "/ops/" in program else ["specialized"]
    assert passed >= {("gpu", precision) for precision in precisions.split()} | {(name, "fp16") for name in variants}
    assert (("gpu", "fp8") in passed) == (gpu == "h100" and "/ops/" in program)
    simulation.clean_report()
