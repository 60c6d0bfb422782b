"""The build backend that pip calls to install from source (PEP 517). make does the building.

NVCC, CUDA_ARCH and make's other variables are read from the environment.
"""

from __future__ import annotations  # pip may run this under Python 3.9

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from wheel_file import ROOT, metadata, version, write_wheel

# The first release of CUDA 13, whose code every driver for 13 can run.
TOOLKIT_WHEELS = ["cuda-toolkit[nvcc,cudart,cccl,cublas,profiler,nvtx]==13.0.*", "nvidia-nccl-cu13"]
OLDEST_DRIVER = 580
SOURCES = ["Makefile", "pyproject.toml", "LICENSE", "README.md", "CONTRIBUTING.md"]
SOURCE_FOLDERS = ["data", "docs", "kernels", "scripts", "src", "tests"]


def needs_toolkit() -> bool:
    """Whether this machine has a GPU's driver and no nvcc, which would leave the build for the CPU alone."""
    folders = [os.environ.get("PATH", ""), f"{os.environ.get('CUDA_HOME', '')}/bin", "/usr/local/cuda/bin"]
    has_nvcc = shutil.which("nvcc", path=os.pathsep.join(folders))
    return "NVCC" not in os.environ and not has_nvcc and shutil.which("nvidia-smi") is not None


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    if not needs_toolkit():
        return []
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    driver = subprocess.run(query, capture_output=True, text=True, check=False).stdout.partition(".")[0]
    if driver.isdigit() and int(driver) < OLDEST_DRIVER:
        sys.exit(
            f"There is no nvcc, and pip has only CUDA 13's, which needs driver {OLDEST_DRIVER}, not {driver}. "
            "Put CUDA 12's on PATH (docs/building.md gets it from conda-forge), or set NVCC= to build for the CPU."
        )
    return TOOLKIT_WHEELS


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    fetched = [nvcc for folder in sys.path for nvcc in Path(folder).glob("nvidia/cu13/bin/nvcc")]
    # pip deletes that folder, and anyone could then make another in its place, so the binary must not remember it.
    toolkit = [f"NVCC={fetched[0]}", "CUDA_RPATH="] if fetched and needs_toolkit() else []
    with tempfile.TemporaryDirectory() as prefix:
        if subprocess.call(["make", "local-package", f"PREFIX={prefix}", *toolkit], cwd=ROOT):
            sys.exit("make failed; its messages are above.")
        return write_wheel(Path(prefix), Path(wheel_directory), "linux").name


def as_source(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Leaves out Python's caches, and lets anyone read the rest."""
    entry.mode |= 0o444
    return None if entry.name.endswith("/__pycache__") else entry


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    name = f"pretrain-{version()}"
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as description:
        print(metadata(None), file=description, flush=True)
        with tarfile.open(Path(sdist_directory) / f"{name}.tar.gz", "w:gz") as archive:
            archive.add(description.name, f"{name}/PKG-INFO", filter=as_source)
            for source in SOURCES + SOURCE_FOLDERS:
                archive.add(ROOT / source, f"{name}/{source}", filter=as_source)
    return f"{name}.tar.gz"
