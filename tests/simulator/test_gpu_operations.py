"""The programs of `make test` that need a GPU, on simulated ones."""

import re
from pathlib import Path

import pytest

from runs import BUILD, ROOT, succeed
from simulated import Simulation, needs_simulator

pytestmark = needs_simulator

PROGRAMS = sorted(str(source.relative_to(ROOT).with_suffix("")) for source in ROOT.glob("tests/*/test_gpu.c"))


# Turing has no bf16, so that precision alone may be skipped there.
@pytest.mark.parametrize(("gpu", "precisions"), [("h100", 3), ("rtx2080super", 2)])
@pytest.mark.parametrize("program", PROGRAMS)
def test_gpu_cases_pass(tmp_path: Path, program: str, gpu: str, precisions: int) -> None:
    simulation = Simulation(tmp_path / "report.json", gpu, ["--seed", "5"])
    done = succeed([*simulation.wrapper(), BUILD / program], {"CMOCKA_MESSAGE_OUTPUT": "STDOUT"})
    passed = re.findall(r"\[  PASSED  \] [1-9]", done.stdout + done.stderr)
    assert len(passed) >= precisions, done.stdout + done.stderr
    simulation.clean_report()
