"""Runs programs under gpusim, which executes a binary's PTX on the CPU and stands in for the CUDA libraries."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from runs import Record

GPUSIM = os.environ.get("GPUSIM", "")
needs_simulator = pytest.mark.skipif(not GPUSIM, reason="GPUSIM does not name the simulator")


@dataclass(frozen=True)
class Simulation:
    report_path: Path
    gpu: str
    options: Sequence[str] = ()

    def wrapper(self) -> list[object]:
        return [GPUSIM, "--gpu", self.gpu, "--report", self.report_path, *self.options, "--"]

    def clean_report(self) -> Record:
        """The report, once it is known to show work on the GPU with no fault and no warning."""
        report: Record = json.loads(self.report_path.read_text())
        assert report["faults"] == []
        assert report["warnings"] == []
        assert report["totals"]["kernel_launches"] > 0
        return report
