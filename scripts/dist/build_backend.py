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
TOOLKIT_RELEASE = "13.0"
OLDEST_DRIVER = 580
SOURCES = ["Makefile", "pyproject.toml", "LICENSE", "README.md", "CONTRIBUTING.md"]
SOURCE_FOLDERS = ["data", "docs", "kernels", "scripts", "src", "tests"]


def found_toolkit() -> Path | None:
    """The CUDA toolkit that make would build with."""
    ask = ["make", "--silent", "--file=kernels/cuda/toolkit.mk", "--eval=root: ; @echo $(CUDA_ROOT)", "root"]
    root = subprocess.check_output(ask, cwd=ROOT, text=True).strip()
    return Path(root) if root else None


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    """A toolkit, if this machine has a GPU's driver and the build would otherwise be for the CPU alone."""
    if not shutil.which("make"):
        sys.exit("Building from source needs make. Install it, or install a wheel that `make dist` wrote elsewhere.")
    if "NVCC" in os.environ or not shutil.which("nvidia-smi") or found_toolkit():
        return []
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    driver = subprocess.run(query, capture_output=True, text=True, check=False).stdout.partition(".")[0]
    if driver.isdigit() and int(driver) < OLDEST_DRIVER:
        sys.exit(
            f"There is no CUDA 12 or 13, and pip has only 13, which needs driver {OLDEST_DRIVER}, not {driver}. "
            "Put CUDA 12's nvcc on PATH (docs/building.md gets it from conda-forge), or set NVCC= to build for the CPU."
        )
    return subprocess.check_output(["sh", ROOT / "scripts/cuda-wheels.sh", TOOLKIT_RELEASE], text=True).split()


def fetched_toolkit() -> list[str]:
    """make's arguments for the toolkit that was fetched for this build. make finds uv's by itself, but not pip's."""
    for root in (nvcc.parents[1] for folder in sys.path for nvcc in Path(folder).glob("nvidia/cu13/bin/nvcc")):
        if "NVCC" not in os.environ and found_toolkit() in (None, root):
            # That folder is deleted, and anyone could then make another in its place, so the binary must not name it.
            return [f"NVCC={root}/bin/nvcc", "CUDA_RPATH="]
    return []


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    with tempfile.TemporaryDirectory() as prefix:
        if subprocess.call(["make", "local-package", f"PREFIX={prefix}", *fetched_toolkit()], cwd=ROOT):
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
