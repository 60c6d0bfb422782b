"""When pip's build from source fetches a CUDA toolkit."""

import shutil
from pathlib import Path

import pytest

import build_backend


def requirements(folder: Path, patch: pytest.MonkeyPatch, programs: dict[str, str]) -> list[str]:
    """On a machine that has only these programs, each of which prints its text."""
    for name, text in programs.items():
        (folder / name).write_text(f"#!/bin/sh\necho '{text}'\n")
        (folder / name).chmod(0o755)
    patch.setenv("PATH", str(folder))
    patch.delenv("NVCC", raising=False)
    patch.setattr(shutil, "which", lambda name, path=None: name if name in programs else None)
    return build_backend.get_requires_for_build_wheel()


@pytest.mark.parametrize(
    ("programs", "fetches"),
    [({"nvidia-smi": "580.65.06"}, True), ({"nvidia-smi": "550.54.15", "nvcc": ""}, False), ({}, False)],
)
def test_only_a_gpu_without_nvcc_needs_one(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, programs: dict[str, str], fetches: bool
) -> None:
    assert any("nvcc" in each for each in requirements(tmp_path, monkeypatch, programs)) == fetches


def test_a_driver_too_old_for_it_is_refused_before_the_build(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(SystemExit, match=r"needs driver 580, not 550\. Put CUDA 12's on PATH"):
        requirements(tmp_path, monkeypatch, {"nvidia-smi": "550.54.15"})
