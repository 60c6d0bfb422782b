"""Packs an installed prefix as a wheel. It holds no Python: pip puts bin, libexec and share into the environment.

Usage: wheel_file.py PREFIX FOLDER
"""

from __future__ import annotations  # pip may run this under Python 3.9

import base64
import csv
import hashlib
import io
import platform
import re
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OLDEST_GLIBC_MINOR = 35  # Ubuntu 22.04's
# By CUDA's major version. From 13 on, cuBLAS's wheel has no suffix.
NVIDIA_WHEELS = {
    "12": ["nvidia-cublas-cu12", "nvidia-nccl-cu12"],
    "13": ["nvidia-cublas>=13,<14", "nvidia-nccl-cu13"],
}


def version() -> str:
    return (ROOT / "src/cli/version.h").read_text(encoding="utf-8").split('PRETRAIN_VERSION "')[1].split('"')[0]


def metadata(cuda_major: str | None) -> str:
    lines = [
        "Metadata-Version: 2.1",
        "Name: pretrain",
        f"Version: {version()}",
        "Summary: Pretrains and fine-tunes BERT and its relatives with one binary, on its own CUDA kernels",
        "License: MIT",
        "Description-Content-Type: text/markdown",
    ]
    wheels = NVIDIA_WHEELS[cuda_major] if cuda_major else []
    # NCCL's wheels for CUDA 12 and 13 hold the same file, so one would overwrite a PyTorch's other. cuBLAS's do not.
    for extra, brought in (("cuda", wheels), ("cublas", wheels[:1])):
        lines += [f"Provides-Extra: {extra}", *(f'Requires-Dist: {wheel}; extra == "{extra}"' for wheel in brought)]
    return "\n".join([*lines, "", (ROOT / "README.md").read_text(encoding="utf-8")])


def files_in(prefix: Path) -> list[Path]:
    return sorted(path for path in prefix.rglob("*") if path.is_file())


def glibc_minor(prefix: Path) -> int:
    """The least glibc 2.x that runs every program and library in the prefix."""
    programs = [path for path in files_in(prefix) if path.read_bytes().startswith(b"\x7fELF")]
    versions = subprocess.check_output(["readelf", "--version-info", *programs], text=True)
    return max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", versions))


def write_wheel(prefix: Path, folder: Path, system: str) -> Path:
    """`system` begins the platform tag: linux for this machine alone, or manylinux_2_N."""
    build = subprocess.check_output([prefix / "bin/pretrain", "--version"], text=True)
    cuda = re.search(r", CUDA (\d+)\.", build)
    name, tag = f"pretrain-{version()}", f"py3-none-{system}_{platform.machine()}"
    # Of several builds in one folder, pip takes the highest number.
    build_tag = f"{cuda[1]}cuda" if cuda else "0cpu"
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as wheel:

        def add(member: str, content: bytes, mode: int = 0o100644) -> None:
            entry = zipfile.ZipInfo(member)
            entry.external_attr = mode << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
            rows.writerow([member, f"sha256={digest}", len(content)])

        for path in files_in(prefix):
            place = f"scripts/{path.name}" if path.parent == prefix / "bin" else f"data/{path.relative_to(prefix)}"
            add(f"{name}.data/{place}", path.read_bytes(), path.stat().st_mode)
        add(f"{name}.dist-info/LICENSE", (ROOT / "LICENSE").read_bytes())
        add(f"{name}.dist-info/METADATA", metadata(cuda[1] if cuda else None).encode())
        description = (
            f"Wheel-Version: 1.0\nGenerator: pretrain\nRoot-Is-Purelib: false\nBuild: {build_tag}\nTag: {tag}\n"
        )
        add(f"{name}.dist-info/WHEEL", description.encode())
        rows.writerow([f"{name}.dist-info/RECORD", "", ""])
        add(f"{name}.dist-info/RECORD", record.getvalue().encode())
    path = folder / f"{name}-{build_tag}-{tag}.whl"
    path.write_bytes(packed.getvalue())
    return path


def main(prefix: Path, folder: Path) -> None:
    minor = glibc_minor(prefix)
    print(f"  WHEEL {write_wheel(prefix, folder, f'manylinux_2_{minor}')}")
    print(f"Both packages need glibc 2.{minor} or later.")
    if minor > OLDEST_GLIBC_MINOR:
        print("That leaves out Ubuntu 22.04. For packages that run there, make them on it or on Debian 12.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
