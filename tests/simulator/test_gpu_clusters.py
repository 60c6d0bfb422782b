"""Simulated GPUs as clusters hand them out: one process for each machine, bound GPUs, and a job's memory limit.

A machine is a process that sees some of the simulator's GPUs.
"""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import pytest

from runs import BINARY, ROOT, SAMPLE, TIME_LIMIT_S, Run, Settings, attempt, flags, succeed, train
from simulated import GPUSIM, needs_simulator

pytestmark = needs_simulator

SETTINGS: Settings = {
    "data": SAMPLE / "valid.txt",
    "vocab_size": 300,
    "hidden_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 72,
    "max_position_embeddings": 24,
    "seq_len": 24,
    "batch_size": 5,
    "micro_batch": 2,
    "warmup_steps": 0,
    "steps": 2,
    "device": "gpu",
    "precision": "fp32",
    "kernels": "baseline",
}
SIMULATOR = [GPUSIM, "--gpus", "3", "--keep-status", "--"]
Environment = dict[str, str]


def free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1] - 1)


def kubeflow(*visible: str) -> list[Environment]:
    return [
        {"RANK": str(rank), "WORLD_SIZE": str(len(visible)), "CUDA_VISIBLE_DEVICES": gpus}
        for rank, gpus in enumerate(visible)
    ]


def srun(tasks_per_node: Sequence[int], *visible: str) -> list[Environment]:
    places = [(node, task) for node, tasks in enumerate(tasks_per_node) for task in range(tasks)]
    return [
        {
            "SLURM_PROCID": str(rank),
            "SLURM_NODEID": str(node),
            "SLURM_LOCALID": str(task),
            "SLURM_STEP_NUM_TASKS": str(len(places)),
            "SLURM_STEP_TASKS_PER_NODE": ",".join(map(str, tasks_per_node)),
            "CUDA_VISIBLE_DEVICES": gpus,
        }
        for rank, ((node, task), gpus) in enumerate(zip(places, visible, strict=True))
    ]


def launch(
    folder: Path, processes: Sequence[Environment], *arguments: str, wrapper: Sequence[str] = ()
) -> tuple[set[int], str]:
    """Their exit statuses and their messages. "{rank}" in an argument is the process's number."""
    root = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    command = [*SIMULATOR, *wrapper, BINARY, *flags({**SETTINGS, "out": folder})]
    started = [
        subprocess.Popen(
            [*command, *(argument.format(rank=rank) for argument in arguments)],
            env=os.environ | root | variables,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank, variables in enumerate(processes)
    ]
    messages = "".join(process.communicate(timeout=TIME_LIMIT_S)[1] for process in started)
    return {process.returncode for process in started}, messages


def weights(folder: Path) -> bytes:
    return (folder / "latest" / "model.safetensors").read_bytes()


@pytest.fixture(scope="module")
def three(tmp_path_factory: pytest.TempPathFactory) -> Run:
    return train(tmp_path_factory.mktemp("three"), {**SETTINGS, "gpus": "all"}, SIMULATOR)


@pytest.mark.parametrize(
    ("processes", "arguments", "said"),
    [
        (kubeflow("0,1", "2"), [], "2 machines, started by torchrun and --gpus;"),
        (srun([1, 1], "0", "1,2"), [], "2 machines, started by srun and --gpus;"),
        (srun([2, 1], "0,1", "0,1", "2"), [], "2 machines, started by srun;"),
        (srun([3], "0", "1", "2"), [], "1 machine, started by srun;"),
        (
            [variables | {"LOCAL_RANK": variables["RANK"]} for variables in kubeflow(*["0,1,2"] * 3)],
            [],
            "1 machine, started by torchrun;",
        ),
        (kubeflow(*["0,1,2"] * 3), ["--device=gpu:{rank}"], "started by torchrun;"),
    ],
    ids=["kubeflow", "a task a node", "a task a GPU", "bound GPUs", "by local rank", "by device"],
)
def test_gpus_all_uses_each_gpu_once(
    tmp_path: Path, three: Run, processes: list[Environment], arguments: list[str], said: str
) -> None:
    statuses, messages = launch(tmp_path, processes, "--gpus=all", *arguments)
    assert statuses == {0}, messages
    assert "ranks: 3 on " in messages
    assert said in messages
    assert "the run leaves" not in messages
    assert weights(tmp_path) == weights(three.folder)


def test_gpus_all_under_torchrun_with_a_process_a_node(tmp_path: Path, three: Run) -> None:
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1", "--no-python"]
    root = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    command = [*SIMULATOR, BINARY, *flags({**SETTINGS, "gpus": "all", "out": tmp_path})]
    nodes = [
        subprocess.Popen(
            [*torchrun, *root, f"--node-rank={node}", *command], env=os.environ | {"CUDA_VISIBLE_DEVICES": gpus}
        )
        for node, gpus in enumerate(["0", "1,2"])
    ]
    assert [node.wait(TIME_LIMIT_S) for node in nodes] == [0, 0]
    assert weights(tmp_path) == weights(three.folder)


@pytest.mark.parametrize(
    ("processes", "said"),
    [
        (kubeflow("0,1", "2"), "this machine has 2 GPUs, and the run leaves 1 idle; --gpus all uses them"),
        (srun([1, 1], "0", "1,2"), "the run leaves 1 GPU idle on other machines; --gpus all uses them"),
    ],
)
def test_idle_gpus_are_mentioned_wherever_they_are(tmp_path: Path, processes: list[Environment], said: str) -> None:
    assert said in launch(tmp_path, processes, "--stop_after=0")[1]


def test_more_ranks_than_one_machine_has_gpus_are_refused(tmp_path: Path) -> None:
    statuses, messages = launch(tmp_path, srun([1, 1], "0,1", "2"), "--gpus=2")
    assert statuses == {2}
    assert messages.count("gpus = 2, but CUDA sees 1 GPU on this machine from GPU 0 on; `--gpus all` takes") == 2


def test_nccl_s_own_error_is_shown(tmp_path: Path) -> None:
    statuses, messages = launch(tmp_path, kubeflow("0", "0"))
    assert statuses == {1}
    assert "NCCL failed to connect the GPUs: invalid usage: ncclCommInitRank: Duplicate GPU" in messages
    assert "start one rank for each GPU" in messages


@pytest.fixture(scope="module")
def mock_nccl(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("nccl")
    for age in ("NEW", "OLD"):
        options = [f"-D{age}", "-shared", "-fPIC", "-Wl,-soname,libnccl.so.2", "-o", folder / age]
        succeed([os.environ.get("CC", "cc"), ROOT / "tests/simulator/failing_nccl.c", *options])
    return folder


ADVICE = ("--gpu-bind=none", "--shm-size", "memlock", "NCCL_SOCKET_IFNAME", "the same GPU")
CUDA_ERROR, SYSTEM_ERROR, INVALID_USAGE = 1, 2, 5
BOUND, UNBOUND = srun([2], "0", "1"), srun([2], "0,1", "0,1")


@pytest.mark.parametrize(
    ("processes", "result", "reason", "advice"),
    [
        (BOUND, CUDA_ERROR, "Cuda failure 101 'invalid device ordinal'", ["--gpu-bind=none"]),
        (UNBOUND, CUDA_ERROR, "Cuda failure 101 'invalid device ordinal'", []),
        (UNBOUND, SYSTEM_ERROR, "Error while creating shared memory segment /dev/shm/nccl-KWfVyt", ["--shm-size"]),
        (UNBOUND, SYSTEM_ERROR, "Call to ibv_reg_mr failed with error Cannot allocate memory", ["memlock"]),
        (srun([1, 1], "0", "1"), 6, "socketPollConnect: connect returned No route to host", ["NCCL_SOCKET_IFNAME"]),
        (UNBOUND, INVALID_USAGE, "", ["the same GPU"]),
    ],
)
def test_advice_fits_nccl_s_failure(
    tmp_path: Path, mock_nccl: Path, processes: list[Environment], result: int, reason: str, advice: list[str]
) -> None:
    mock = {
        "LD_PRELOAD": str(mock_nccl / ("NEW" if reason else "OLD")),
        "NCCL_RESULT": str(result),
        "NCCL_REASON": f"\n{reason}\n",
    }
    statuses, messages = launch(tmp_path, [variables | mock for variables in processes])
    assert statuses == {1}
    assert f"NCCL failed to connect the GPUs: mock error{': ' if reason else ';'}{reason}" in messages
    assert [words for words in ADVICE if words in messages] == advice


def with_mounts(*mounts: str) -> list[str]:
    """A wrapper that runs its command in a mount namespace."""
    script = "".join(f"mount {mount} && " for mount in mounts) + 'exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if attempt([*wrapper, "true"]).returncode != 0:
        pytest.skip("mount namespaces are not allowed here")
    return wrapper


@pytest.mark.parametrize("size", ["64m", "1g"])
def test_an_unexplained_failure_blames_dev_shm_only_if_it_is_small(tmp_path: Path, mock_nccl: Path, size: str) -> None:
    mock = {"LD_PRELOAD": str(mock_nccl / "NEW"), "NCCL_RESULT": str(SYSTEM_ERROR), "NCCL_REASON": "Socket recv failed"}
    wrapper = with_mounts(f"-t tmpfs -o size={size} shm /dev/shm")
    messages = launch(tmp_path, [variables | mock for variables in UNBOUND], wrapper=wrapper)[1]
    assert "Socket recv failed" in messages
    assert [words for words in ADVICE if words in messages] == (["--shm-size"] if size == "64m" else [])


def test_a_checkpoint_pins_no_more_than_the_job_has_left(tmp_path: Path) -> None:
    (tmp_path / "job" / "step").mkdir(parents=True)
    (tmp_path / "cgroup").write_text("0::/job/step\n")
    (tmp_path / "job" / "memory.current").write_text("1000000000\n")
    under_mocks = with_mounts(f"--bind {tmp_path} /sys/fs/cgroup", f"--bind {tmp_path}/cgroup /proc/$$/cgroup")
    pinned = []
    for left in (500_000, 500_000_000):
        (tmp_path / "job" / "memory.max").write_text(f"{1_000_000_000 + left}\n")
        wrapper = [GPUSIM, "--report", tmp_path / "report.json", "--", *under_mocks]
        run = train(tmp_path / str(left), {**SETTINGS, "checkpoint_every": 1}, wrapper)
        assert ("the host cannot spare" in run.messages) == (left == 500_000)
        pinned.append(json.loads((tmp_path / "report.json").read_text())["totals"]["pinned_allocations"])
    assert pinned[0] == pinned[1] - 1
