"""When pip's build from source fetches a CUDA toolkit."""

import sys
from pathlib import Path

import pytest

import build_backend

SYSTEM_TOOLKIT = Path("/opt/cuda")


def write_program(path: Path, says: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\necho '{says}'\n")
    path.chmod(0o755)


@pytest.fixture(autouse=True)
def no_toolkit_is_chosen(monkeypatch: pytest.MonkeyPatch) -> None:
    for name in ("NVCC", "MAKEFLAGS", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)


def requirements(folder: Path, patch: pytest.MonkeyPatch, driver: str | None, toolkit: Path | None) -> list[str]:
    write_program(folder / "make", "")
    (folder / "sh").symlink_to("/bin/sh")
    if driver:
        write_program(folder / "nvidia-smi", driver)
    patch.setenv("PATH", str(folder))
    patch.setattr(build_backend, "found_toolkit", lambda: toolkit)
    return build_backend.get_requires_for_build_wheel()


@pytest.mark.parametrize(
    ("driver", "toolkit", "fetches"),
    [("580.65.06", None, True), ("550.54.15", SYSTEM_TOOLKIT, False), (None, None, False)],
)
def test_only_a_gpu_without_a_toolkit_needs_one(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, driver: str | None, toolkit: Path | None, fetches: bool
) -> None:
    assert any("nvcc" in each for each in requirements(tmp_path, monkeypatch, driver, toolkit)) == fetches


def test_a_driver_too_old_for_it_is_refused_before_the_build(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(SystemExit, match=r"needs driver 580, not 550\. Put CUDA 12's nvcc on PATH"):
        requirements(tmp_path, monkeypatch, "550.54.15", None)


def test_a_missing_make_is_named(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit, match="needs make"):
        build_backend.get_requires_for_build_wheel()


@pytest.mark.parametrize(("release", "is_usable"), [("12.4", True), ("11.8", False)])
def test_make_says_whether_a_toolkit_will_do(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, release: str, is_usable: bool
) -> None:
    write_program(tmp_path / "bin/nvcc", f"Cuda compilation tools, release {release}, V{release}.1")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    assert (build_backend.found_toolkit() == tmp_path.resolve()) == is_usable


def test_the_binary_never_names_a_fetched_toolkit_s_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    root = tmp_path / "nvidia/cu13"
    write_program(root / "bin/nvcc", "")
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    chosen = [f"NVCC={root}/bin/nvcc", "CUDA_RPATH="]
    for found, arguments in ((None, chosen), (root, chosen), (SYSTEM_TOOLKIT, [])):
        monkeypatch.setattr(build_backend, "found_toolkit", lambda found=found: found)
        assert build_backend.fetched_toolkit() == arguments
