"""The binary that nvcc built, on several simulated GPUs over NCCL, with dropout on."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import pytest

from runs import BINARY, SAMPLE, TIME_LIMIT_S, Record, Run, Settings, attempt, flags, succeed, train
from simulated import GPUSIM, needs_simulator

pytestmark = needs_simulator

# Seven rows divide evenly among no number of ranks here. Three layers make several buckets.
SETTINGS: Settings = {
    "data": SAMPLE / "valid.txt",
    "eval_data": SAMPLE / "README.md",
    "vocab_size": 300,
    "hidden_size": 64,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 72,
    "max_position_embeddings": 24,
    "initializer_range": 0.08,
    "seq_len": 24,
    "batch_size": 7,
    "micro_batch": 2,
    "learning_rate": 2e-3,
    "warmup_steps": 0,
    "epsilon": 1e-6,
    "steps": 4,
    "checkpoint_every": 2,
    "device": "gpu",
    "precision": "fp32",
    "kernels": "baseline",
}
METRICS = ("mlm_loss", "nsp_loss", "grad_norm", "eval_mlm_loss", "eval_nsp_loss")


def machine(gpus: int, *options: object) -> list[object]:
    return [GPUSIM, "--gpus", gpus, *options, "--"]


def command(out: Path, **changes: object) -> list[str]:
    return [BINARY, *flags({**SETTINGS, "log_every": 1, "out": out, **changes})]


def train_on(folder: Path, ranks: int, changes: Settings, *options: object) -> tuple[Run, list[Record]]:
    wrapper = machine(ranks, "--report", folder / "report.json", *options)
    run = train(folder / "run", {**SETTINGS, "gpus": ranks, **changes}, wrapper)
    assert "over NCCL" in run.messages
    assert f"all {ranks} ranks hold the same weights" in run.messages
    reports = [json.loads(path.read_text()) for path in folder.glob("report*.json")]
    assert len(reports) == ranks
    assert [report["faults"] + report["warnings"] for report in reports] == [[]] * ranks
    return run, reports


def assert_follows(run: Run, other: Run, tolerance: float = 1e-4) -> None:
    ours, theirs = ([line[key] for line in each.steps() for key in METRICS if line.get(key)] for each in (run, other))
    assert len(ours) > 2 * SETTINGS["steps"]
    assert ours == pytest.approx(theirs, rel=tolerance)


@pytest.fixture(scope="module")
def alone(tmp_path_factory: pytest.TempPathFactory) -> Run:
    return train(tmp_path_factory.mktemp("alone"), SETTINGS, machine(2))


def test_one_process_says_that_other_gpus_are_idle(alone: Run) -> None:
    assert "this machine has 2 GPUs, and the run leaves 1 idle; --gpus all uses them" in alone.messages


@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_ranks_follow_one_in_every_order_with_and_without_graphs(tmp_path: Path, alone: Run, ranks: int) -> None:
    weights = set()
    for order in ("late", "early", "random"):
        for graphs in (True, False):
            folder = tmp_path / f"{order}-{graphs}"
            folder.mkdir()
            run, reports = train_on(folder, ranks, {"cuda_graphs": graphs}, "--order", order, "--seed", ranks)
            assert_follows(run, alone)
            assert all((report["totals"]["graph_launches"] > 0) == graphs for report in reports)
            weights.add((run.latest / "model.safetensors").read_bytes())
    assert len(weights) == 1


def test_gradients_cross_once_a_step_in_several_buckets(tmp_path: Path) -> None:
    settings = {**SETTINGS, "gpus": 2, "steps": 1, "micro_batch": 1}
    del settings["data"]
    result = json.loads(
        succeed([*machine(2, "--report", tmp_path / "r.json"), BINARY, "bench", "--json", *flags(settings)]).stdout
    )
    assert result["ranks"] == 2
    assert result["exposed_communication_ms"] > 0
    report = json.loads(next(tmp_path.glob("r*.json")).read_text())
    sums = [call for call in report["library_calls"] if "AllReduce" in call["name"]]
    assert sum(call["launches"] for call in sums) >= 4 + 3  # four are the losses'
    gradient_bytes = 4 * 110_000
    assert gradient_bytes < report["totals"]["link_bytes"] < 1.2 * gradient_bytes
    assert report["totals"]["device_allocations"] == 0


def test_bf16_follows_one_gpu(tmp_path: Path, alone: Run) -> None:
    assert_follows(train_on(tmp_path, 2, {"precision": "bf16"})[0], alone, 1e-2)


def test_modernbert_follows_one_gpu(tmp_path: Path) -> None:
    changes = {"model_type": "modernbert", "local_attention": 8, "mlp_dropout": 0.1}
    assert_follows(train_on(tmp_path, 2, changes)[0], train(tmp_path / "one", {**SETTINGS, **changes}, machine(1)))


def test_an_fp16_overflow_skips_the_step_on_all_ranks(tmp_path: Path) -> None:
    run, _ = train_on(tmp_path, 3, {"precision": "fp16", "initializer_range": 5}, "--gpu", "rtx2080super")
    assert 0 < run.steps()[-1]["skipped_updates"] < SETTINGS["steps"]


@pytest.mark.parametrize("nccl", ["", "silent"])
def test_a_rank_killed_in_a_step_ends_the_others_and_fewer_resume(tmp_path: Path, alone: Run, nccl: str) -> None:
    words = [str(word) for word in (*machine(3), *command(tmp_path, gpus=3))]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, env=os.environ | {"GPUSIM_NCCL": nccl}) as job:
        while job.poll() is None and not (tmp_path / "latest").exists():
            time.sleep(0.005)
        os.kill(last_descendant(job.pid), signal.SIGKILL)
        messages = job.communicate(timeout=TIME_LIMIT_S)[1]
    assert job.returncode == 1
    assert "error: rank 2, on" in messages
    resumed = train(tmp_path, {**SETTINGS, "gpus": 2}, machine(2))
    assert "resuming after step 2" in resumed.messages
    assert_follows(resumed, alone)


def last_descendant(pid: int) -> int:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return last_descendant(int(children[-1])) if children else pid


def test_a_cuda_error_ends_all_ranks_with_its_cause(tmp_path: Path) -> None:
    done = attempt([*machine(2, "--fail", "launch:400", "--keep-status"), *command(tmp_path, gpus=2)])
    assert done.returncode == 1
    assert "the GPU failed" in done.stderr


def test_more_ranks_than_gpus_are_refused(tmp_path: Path) -> None:
    done = attempt([*machine(2), *command(tmp_path, gpus=3)])
    assert done.returncode == 2
    assert done.stderr.count("--gpus started 3 ranks on this machine, from GPU 0 on, but CUDA sees 2 GPUs") == 1


def test_starts_under_torchrun(tmp_path: Path, alone: Run) -> None:
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    wrapper = [*torchrun, "--nproc-per-node=2", "--no-python", *machine(2)]
    run = train(tmp_path, SETTINGS, wrapper)
    assert "ranks: 2 on 1 machine, started by torchrun; gradients are summed over NCCL" in run.messages
    assert_follows(run, alone)


@pytest.mark.skipif(not shutil.which("mpirun"), reason="Open MPI is not installed")
def test_starts_under_mpirun(tmp_path: Path, alone: Run) -> None:
    run = train(tmp_path, SETTINGS, [*machine(2), "mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 2])
    assert "started by mpirun; gradients are summed over NCCL" in run.messages
    assert_follows(run, alone)


@pytest.fixture
def hosts() -> Iterator[list[str]]:
    """Two network namespaces joined by a link, as 192.0.2.1 and 192.0.2.2."""
    names = [f"pretrain-{os.getpid()}-{i}" for i in range(2)]
    if not shutil.which("ip") or attempt(["ip", "netns", "add", names[0]]).returncode != 0:
        pytest.skip("network namespaces need iproute2 and root")
    try:
        succeed(["ip", "netns", "add", names[1]])
        succeed(["ip", "-n", names[0], "link", "add", "wire", "type", "veth", "peer", "wire", "netns", names[1]])
        for i, name in enumerate(names):
            succeed(["ip", "-n", name, "address", "add", f"192.0.2.{i + 1}/24", "dev", "wire"])
            succeed(["ip", "-n", name, "link", "set", "wire", "up"])
        yield names
    finally:
        for name in names:
            attempt(["ip", "netns", "delete", name])


def start_as_srun(hosts: Sequence[str], words: Sequence[str]) -> list[subprocess.Popen[str]]:
    """A task on each host, which sees only its own GPU."""
    job = {
        "SLURM_JOB_ID": "7",
        "SLURM_STEP_NUM_TASKS": "2",
        "SLURM_STEP_NODELIST": "192.0.2.[1-2]",
        "SLURM_LOCALID": "0",
    }
    return [
        subprocess.Popen(
            ["ip", "netns", "exec", host, *map(str, machine(2)), *words],
            env=os.environ | job | {"SLURM_PROCID": str(rank), "CUDA_VISIBLE_DEVICES": str(rank)},
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank, host in enumerate(hosts)
    ]


def test_starts_across_a_network(tmp_path: Path, alone: Run, hosts: list[str]) -> None:
    ranks = start_as_srun(hosts, command(tmp_path))
    first, second = (rank.communicate(timeout=TIME_LIMIT_S)[1] for rank in ranks)
    assert [rank.returncode for rank in ranks] == [0, 0], first + second
    assert "ranks: 2 on 2 machines, started by srun" in first
    assert second == ""
    assert_follows(Run(tmp_path, first), alone)


def test_a_link_that_goes_down_ends_both_sides(tmp_path: Path, hosts: list[str]) -> None:
    ranks = start_as_srun(hosts, command(tmp_path, steps=100000, rank_timeout=8))
    while ranks[0].poll() is None and not (tmp_path / "latest").exists():
        time.sleep(0.05)
    succeed(["ip", "-n", hosts[1], "link", "set", "wire", "down"])
    for rank in ranks:
        assert "has been silent for 8s" in rank.communicate(timeout=TIME_LIMIT_S)[1]
        assert rank.returncode == 1
