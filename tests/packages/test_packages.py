"""The tarball and the wheel of `make dist`, and pip's build from source, used as someone without the checkout would."""

import bz2
import gzip
import lzma
import os
import re
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from runs import ROOT, SAMPLE, Settings, attempt, flags, succeed, train
from simulated import GPUSIM, Simulation, needs_simulator

DIST = Path(os.environ.get("PRETRAIN_DIST", ROOT / "dist"))
VERSION = re.findall(r'PRETRAIN_VERSION "(.*)"', (ROOT / "src/cli/version.h").read_text())[0]
TINY: Settings = {"config": "bert_tiny.cfg", "steps": 2, "batch_size": 2, "seq_len": 32, "vocab_size": 512}
SHELL_SUPPORT = [
    "share/man/man1/pretrain.1",
    "share/bash-completion/completions/pretrain",
    "share/zsh/site-functions/_pretrain",
    "share/fish/vendor_completions.d/pretrain.fish",
]

needs_cuda = pytest.mark.skipif(not any(DIST.glob("*-cuda*.tar.gz")), reason="the packages are for the CPU alone")


def package(pattern: str) -> Path:
    (path,) = DIST.glob(pattern)
    return path


def unpack(folder: Path) -> Path:
    succeed(["tar", "-xf", package("*.tar.gz"), "-C", folder])
    (top,) = folder.iterdir()
    return top


def new_environment(folder: Path, *requirements: object, variables: dict[str, str] | None = None) -> Path:
    succeed([sys.executable, "-m", "venv", folder])
    succeed([folder / "bin/pip", "install", "--no-index", *requirements], variables)
    return folder


def assert_trains(program: Path, folder: Path) -> None:
    """From an empty folder, with an empty environment."""
    folder.mkdir()
    succeed(["env", "-i", "-C", folder, program, *flags({**TINY, "device": "cpu", "out": "run"})])
    assert (folder / "run/latest/model.safetensors").stat().st_size > 1_000_000


def libraries(program: Path, variables: dict[str, str]) -> dict[str, str]:
    """What `doctor` says that it took."""
    report = attempt(["env", "-i", *(f"{name}={value}" for name, value in variables.items()), program, "doctor"]).stdout
    return dict(re.findall(r"^(cuBLAS|NCCL) +(.*)$", report, re.MULTILINE))


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return unpack(tmp_path_factory.mktemp("a folder, [oddly] named"))


@pytest.fixture(scope="module")
def environment(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return new_environment(tmp_path_factory.mktemp("environment"), package("*.whl"))


def test_there_are_two_small_packages_of_one_version(unpacked: Path, environment: Path) -> None:
    sizes = {path.name: path.stat().st_size for path in DIST.iterdir()}
    assert len(sizes) == 2
    assert all(name.startswith(f"pretrain-{VERSION}-") and size < 30e6 for name, size in sizes.items()), sizes
    assert f"{unpacked.name}.tar.gz" in sizes
    build_tags = {"cpu": "0cpu", "cuda12": "12cuda", "cuda13": "13cuda"}
    assert package("*.whl").name.split("-")[2] == build_tags[unpacked.name.split("-")[-1]]
    assert succeed([unpacked / "bin/pretrain", "--version"]).stdout.startswith(f"pretrain {VERSION},")
    assert f"Version: {VERSION}\n" in succeed([environment / "bin/pip", "show", "pretrain"]).stdout


def test_pip_installs_the_tarball_s_very_files(unpacked: Path, environment: Path) -> None:
    files = [path.relative_to(unpacked) for path in unpacked.rglob("*") if path.is_file()]
    assert {"bin/pretrain", *SHELL_SUPPORT} <= {str(file) for file in files}
    for file in files:
        assert (environment / file).read_bytes() == (unpacked / file).read_bytes(), file
        assert os.access(environment / file, os.X_OK) == os.access(unpacked / file, os.X_OK), file


def test_they_need_only_the_c_and_cxx_runtimes_of_ubuntu_22_04(unpacked: Path) -> None:
    programs = [path for path in unpacked.rglob("*") if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]
    described = succeed(["readelf", "--dynamic", "--version-info", *programs]).stdout
    from_system = set(re.findall(r"\(NEEDED\).*\[(.*)\]", described)) - {path.name for path in programs}
    assert "libc.so.6" in from_system
    assert all(re.match(r"(lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so|ld-linux)", name) for name in from_system), (
        from_system
    )
    newest = max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", described))
    assert newest <= 35
    assert all(int(patch) <= 30 for patch in re.findall(r"GLIBCXX_3\.4\.(\d+)", described))
    assert f"-manylinux_2_{newest}_" in package("*.whl").name


def test_each_linked_library_has_its_licence(unpacked: Path) -> None:
    folder = unpacked / "share/doc/pretrain/licenses"
    listed = re.findall(r"^(\S+\.txt)  ", (folder / "README.txt").read_text(), re.MULTILINE)
    words = ["jansson", "utf8proc", "xxhash", "archive", "nettle", "lzma", "bz2", "lz4", "snappy", "brotli", "zlib"]
    words += ["zstd", "stb", "dejavu", *(["cuda", "cmocka"] if "cuda" in unpacked.name else [])]
    assert [word for word in words if not any(word in name for name in listed)] == []
    assert all((folder / name).stat().st_size > 500 for name in [*listed, "LGPL", "Apache-2.0"])


def test_the_tarball_trains_through_a_link(unpacked: Path, tmp_path: Path) -> None:
    (tmp_path / "pretrain").symlink_to(unpacked / "bin/pretrain")
    assert_trains(tmp_path / "pretrain", tmp_path / "work")


def test_the_wheel_trains(environment: Path, tmp_path: Path) -> None:
    assert_trains(environment / "bin/pretrain", tmp_path / "work")


def test_the_wheel_trains_from_pip_s_target_folder(tmp_path: Path) -> None:
    new_environment(tmp_path / "environment", "--target", tmp_path / "target", package("*.whl"))
    assert_trains(tmp_path / "target/bin/pretrain", tmp_path / "work")
    for runtime in (tmp_path / "target").glob("libexec/pretrain/libcudart.so.*"):
        nccl = tmp_path / "target/nvidia/nccl/lib/libnccl.so.2"
        nccl.parent.mkdir(parents=True)
        shutil.copy(runtime.with_name("libcmocka.so.0"), nccl)
        assert libraries(tmp_path / "target/bin/pretrain", {})["NCCL"] == str(nccl)


def write_packed_inputs(folder: Path) -> None:
    """One text, in a file for each decompressor."""
    folder.mkdir()
    text = SAMPLE / "valid.txt"
    table = pa.table({"text": text.read_text().strip().split("\n\n")})
    for codec in ("snappy", "brotli", "lz4", "zstd"):
        pq.write_table(table, folder / f"{codec}.parquet", compression=codec)
    for suffix, compress in (("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress)):
        (folder / f"text.txt.{suffix}").write_bytes(compress(text.read_bytes()))
    with zipfile.ZipFile(folder / "text.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.write(text, "zażółć.txt")
    with tarfile.open(folder / "text.tar.xz", "w:xz") as tarred:
        tarred.add(text, "text.txt")


@pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap and chroot need root")
def test_the_tarball_trains_on_every_kind_of_file_in_a_minimal_system(tmp_path: Path) -> None:
    root = tmp_path / "root"
    succeed([ROOT / "scripts/minimal-root.sh", root])
    absent = ("cc", "gcc", "make", "python3", "libjansson*", "libarchive*", "libsnappy*", "libbrotli*", "libcudart*")
    assert [path for name in absent for path in [*root.glob(f"usr/bin/{name}"), *root.glob(f"usr/lib/*/{name}")]] == []
    program = Path("/") / unpack(root / "opt").relative_to(root) / "bin/pretrain"
    write_packed_inputs(root / "inputs")
    with_proc = ["unshare", "--mount", "sh", "-c", 'mount -t proc proc "$0/proc" && exec "$@"', root]
    as_nobody = [*with_proc, "env", "-i", shutil.which("chroot"), "--userspec=65534:65534", root, program]
    for file in (root / "inputs").iterdir():
        out = f"tmp/{file.name}"
        succeed([*as_nobody, *flags({**TINY, "data": f"/inputs/{file.name}", "out": f"/{out}"})])
        assert (root / out / "latest/model.safetensors").stat().st_size > 1_000_000
    shutil.rmtree(root)


@needs_cuda
def test_doctor_takes_the_wheels_beside_it_unless_ld_library_path_has_others(tmp_path: Path) -> None:
    program = new_environment(tmp_path / "environment", package("*.whl")) / "bin/pretrain"
    (site_packages,) = (tmp_path / "environment").glob("lib/python*/site-packages")
    (runtime,) = (tmp_path / "environment").glob("libexec/pretrain/libcudart.so.*")
    files = {"cuBLAS": f"libcublasLt.so{runtime.suffix}", "NCCL": "libnccl.so.2"}

    def install(folder: Path) -> dict[str, str]:
        folder.mkdir(parents=True)
        return {name: str(shutil.copy(runtime.with_name("libcmocka.so.0"), folder / files[name])) for name in files}

    in_conda = install(tmp_path / "conda/lib")
    in_wheels = install(site_packages / "nvidia/any/lib")
    assert libraries(program, {"CONDA_PREFIX": str(tmp_path / "conda")}) == in_wheels
    assert libraries(program, {"LD_LIBRARY_PATH": str(tmp_path / "conda/lib")}) == in_conda
    metadata = next(site_packages.glob("pre*/METADATA")).read_text()
    required = re.findall(r'Requires-Dist: nvidia-(\w+).*extra == "(\w+)"', metadata)
    assert required == [("cublas", "cuda"), ("nccl", "cuda"), ("cublas", "cublas")]


@needs_cuda
@needs_simulator
@pytest.mark.parametrize(("gpu", "kernel"), [("t4", "flash"), ("h100", "gelu_gemm")])
def test_the_packaged_binary_follows_the_cpu_on_a_gpu(unpacked: Path, tmp_path: Path, gpu: str, kernel: str) -> None:
    program, simulation = str(unpacked / "bin/pretrain"), Simulation(tmp_path / "report.json", gpu)
    settings = {**TINY, "num_hidden_layers": 1, "seq_len": 128}
    on_gpu = train(tmp_path / "gpu", {**settings, "kernels": "specialized"}, simulation.wrapper(), binary=program)
    on_cpu = train(tmp_path / "cpu", {**settings, "device": "cpu", "precision": "fp32"}, binary=program)
    for key in ("loss", "grad_norm"):
        expected = [step[key] for step in on_cpu.steps()]
        assert [step[key] for step in on_gpu.steps()] == pytest.approx(expected, rel=1e-2)
    assert any(kernel in row["name"] for row in simulation.clean_report()["kernels"])


@needs_cuda
@needs_simulator
def test_the_card_s_check_runs_from_the_package_and_leaves_it_unchanged(unpacked: Path, tmp_path: Path) -> None:
    before = sorted(unpacked.rglob("*"))
    variables = {"SIZE": "tiny", "CASES": "*gather*", "PYTHON": "false"}
    done = succeed(["env", "-C", tmp_path, GPUSIM, "--gpu", "t4", "--", unpacked / "bin/pretrain-gpu-check"], variables)
    assert re.search(r"^tests on the card .* ok$", done.stdout, re.MULTILINE)
    assert re.search(
        r"^bert_tiny at 64 tokens, packed text .* ok$", (tmp_path / "gpu-check.txt").read_text(), re.MULTILINE
    )
    assert sorted(unpacked.rglob("*")) == before


@needs_cuda
def test_the_card_s_check_does_not_start_if_it_cannot_write_its_report(unpacked: Path, tmp_path: Path) -> None:
    done = attempt([unpacked / "bin/pretrain-gpu-check", tmp_path / "absent/report.txt"])
    assert (done.returncode, done.stdout) == (1, "")
    assert "name another REPORT" in done.stderr


@needs_cuda
@pytest.mark.skipif(os.geteuid() != 0, reason="hiding the loader's cache needs root")
def test_what_pip_builds_runs_without_the_toolkit_that_built_it(tmp_path: Path) -> None:
    hide_cache = 'mount --bind /dev/null /etc/ld.so.cache && exec env -u LD_LIBRARY_PATH "$@"'
    bare = ["unshare", "--mount", "sh", "-c", hide_cache, "sh"]
    succeed([*bare, "make", "-C", ROOT, "local-package", f"PREFIX={tmp_path}", "CUDA_RPATH="])
    assert f"=> {tmp_path}/" in succeed([*bare, "ldd", tmp_path / "bin/pretrain"]).stdout
    assert all((tmp_path / file).stat().st_size > 1000 for file in SHELL_SUPPORT)


def test_pip_builds_the_last_commit_from_its_url(tmp_path: Path) -> None:
    environment = new_environment(tmp_path / "new", f"git+{ROOT.as_uri()}", variables={"NVCC": "", "CFLAGS": "-O0"})
    assert_trains(environment / "bin/pretrain", tmp_path / "work")
    assert all((environment / file).stat().st_size > 1000 for file in SHELL_SUPPORT)
    succeed([environment / "bin/pip", "uninstall", "--yes", "pretrain"])
    assert not any((environment / file).exists() for file in ["bin/pretrain", *SHELL_SUPPORT])
