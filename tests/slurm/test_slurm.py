"""CPU ranks under real Slurm daemons, on the two nodes of cluster.sh.

Slurm looks at time limits only twice a minute. So the jobs that must meet one are all submitted first, and their ranks
are suspended until Slurm signals them, while the other tests run.
"""

import os
import re
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from runs import BINARY, ROOT, SAMPLE, Run, Settings, attempt, flags, succeed, train

MISSING = succeed([Path(__file__).with_name("cluster.sh"), "--missing"]).stdout.strip()
pytestmark = pytest.mark.skipif(
    "PRETRAIN_SLURM_CLUSTER" not in os.environ,
    reason=f"the cluster needs {MISSING}" if MISSING else "`make slurm-check` starts the cluster",
)

PATIENCE_S = 240
SETTINGS: Settings = {
    "data": SAMPLE / "valid.txt",
    "vocab_size": 300,
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 32,
    "seq_len": 24,
    "batch_size": 7,
    "micro_batch": 2,
    "steps": 4,
    "device": "cpu",
    "threads": 1,
    "rank_timeout": 120,
}
# Long enough to be caught in the middle.
LONG: Settings = {**SETTINGS, "steps": 1000}


def words(folder: Path, settings: Settings = SETTINGS, **changes: object) -> list[str]:
    return flags({**settings, "log_every": 1, "out": folder, **changes})


def command(folder: Path, gpus: int = 1) -> str:
    return shlex.join([BINARY, *words(folder, gpus=gpus)])


def weights(folder: Path) -> bytes:
    return (folder / "latest" / "model.safetensors").read_bytes()


def wait_for(condition: Callable[[], object], period_s: float = 0.5) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, succeed(["squeue"]).stdout
        time.sleep(period_s)


def ranks_of(folder: Path) -> list[Path]:
    """The /proc folders of the processes that train into this folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            arguments = (process / "cmdline").read_text().split("\0")
            if arguments[0] == BINARY and f"--out={folder}" in arguments:
                found.append(process)
    return found


def is_signalled(process: Path) -> bool:
    """Our own SIGSTOP does not count. On a busy machine it stays pending until the process next runs."""
    with suppress(OSError):
        pending = int(re.findall(r"ShdPnd:\s(\w+)", (process / "status").read_text())[0], 16)
        return bool(pending & ~(1 << (signal.SIGSTOP - 1)))
    return True


def suspend_until_signalled(folder: Path) -> None:
    metrics = folder / "metrics.jsonl"
    wait_for(lambda: metrics.exists() and metrics.stat().st_size, 0.02)
    ranks = ranks_of(folder)
    for rank in ranks:
        os.kill(int(rank.name), signal.SIGSTOP)
    wait_for(lambda: all(map(is_signalled, ranks)), 0.2)
    for rank in ranks:
        with suppress(ProcessLookupError):
            os.kill(int(rank.name), signal.SIGCONT)


@dataclass(frozen=True)
class Job:
    number: str
    folder: Path

    def field(self, name: str) -> str:
        text = succeed(["scontrol", "show", "job", self.number]).stdout
        return str(re.findall(rf"\b{name}=(\S+)", text)[0])

    def finish(self) -> tuple[str, int, str]:
        """Its last state, how often it was requeued, and its output."""
        wait_for(lambda: not succeed(["squeue", "--noheader", "--jobs", self.number]).stdout)
        return self.field("JobState"), int(self.field("Restarts")), self.folder.with_suffix(".log").read_text()


def submit(folder: Path, options: str, arguments: list[str], binary: object = BINARY) -> Job:
    sbatch = ["sbatch", "--parsable", "--output", folder.with_suffix(".log"), *options.split()]
    done = succeed([*sbatch, ROOT / "scripts" / "slurm.sh", *arguments], {"PRETRAIN": str(binary)})
    return Job(done.stdout.strip(), folder)


@pytest.fixture(scope="module", autouse=True)
def timed(tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, Job]]:
    """The script's own warning comes five minutes before the limit. Signal 18, SIGCONT, stands for none."""
    base = tmp_path_factory.mktemp("timed")
    options = {"warned": "--time 6", "unwarned": "--time 1 --signal 18@0"}
    jobs = {
        name: submit(base / name, f"--nodes 2 --ntasks-per-node 1 {option}", words(base / name, LONG))
        for name, option in options.items()
    }
    for job in jobs.values():
        threading.Thread(target=suspend_until_signalled, args=[job.folder], daemon=True).start()
    yield jobs
    attempt(["scancel", *(job.number for job in jobs.values())])


@pytest.fixture(scope="module")
def four(tmp_path_factory: pytest.TempPathFactory) -> Run:
    return train(tmp_path_factory.mktemp("four"), {**SETTINGS, "gpus": 4})


def in_terminal(line: str, typed: str = "") -> str:
    """What a terminal shows when it runs this command line."""
    done = subprocess.run(
        ["script", "--quiet", "--return", "--command", line, "/dev/null"],
        input=typed,
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        check=False,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.mark.parametrize(
    ("options", "gpus", "said"),
    [
        ("--nodes 1 --ntasks 4", 1, "4 on 1 machine, started by srun;"),
        ("--nodes 2 --ntasks 4 --distribution cyclic --mpi pmi2", 1, "4 on 2 machines, started by srun;"),
        ("--nodes 2 --ntasks-per-node 2", 2, "4 on 2 machines, started by srun;"),
        ("--nodes 2 --ntasks-per-node 1", 2, "4 on 2 machines, started by srun and --gpus;"),
        ("--ntasks 1", 4, "4 on 1 machine, started by --gpus;"),
    ],
)
def test_srun_trains_as_any_four_ranks_do(tmp_path: Path, four: Run, options: str, gpus: int, said: str) -> None:
    run = train(tmp_path, {**SETTINGS, "gpus": gpus}, ["srun", *options.split()])
    assert f"ranks: {said}" in run.messages
    assert weights(tmp_path) == weights(four.folder)


def test_a_refusal_on_one_node_ends_the_other(tmp_path: Path) -> None:
    done = attempt(["srun", "--nodes", 2, "--ntasks", 3, BINARY, *words(tmp_path, gpus=2)])
    assert done.returncode == 2
    assert "srun has started 3 already" in done.stderr
    assert "did not" not in done.stderr


@pytest.mark.parametrize("shell", ["srun --ntasks 4 --pty bash --norc", "salloc --ntasks 4"])
def test_an_interactive_shell_is_no_rank_but_its_srun_is_a_launcher(tmp_path: Path, four: Run, shell: str) -> None:
    batch = shlex.quote(command(tmp_path / "submitted"))
    lines = {
        "alone": command(tmp_path / "alone"),
        "substituted": f": $({command(tmp_path / 'substituted')})",
        "forked": command(tmp_path / "forked", gpus=4),
        "launched": f"srun --overlap {command(tmp_path / 'launched')}",
        "wrapped": f"srun --overlap sh -c 'timeout 200 \"$@\"; true' sh {command(tmp_path / 'wrapped')}",
        "submitted": f"sbatch --wait --output {tmp_path}/submitted.log --wrap {batch}",
    }
    script = "\n".join(f"{{ {line}; }} 2>>{tmp_path}/{name}.log" for name, line in lines.items())
    (tmp_path / "typed").write_text(script)
    in_terminal(shell, f". {tmp_path}/typed; exit\n")
    said = {name: (tmp_path / f"{name}.log").read_text() for name in lines}
    for name in ("alone", "substituted", "submitted"):
        assert "done in" in said[name]
        assert "ranks:" not in said[name]
    assert ("`srun --overlap pretrain ...` does" in said["alone"]) == shell.startswith("srun")
    for name, launcher in (("forked", "--gpus"), ("launched", "srun"), ("wrapped", "srun")):
        assert f"ranks: 4 on 1 machine, started by {launcher};" in said[name]
        assert weights(tmp_path / name) == weights(four.folder)


@pytest.mark.parametrize("wrapper", ["", "sh -c '\"$@\"; true' sh"])
def test_srun_with_a_terminal_is_a_launcher(tmp_path: Path, four: Run, wrapper: str) -> None:
    assert "started by srun" in in_terminal(f"srun --ntasks 4 --pty {wrapper} {command(tmp_path)}")
    assert weights(tmp_path) == weights(four.folder)


def test_the_script_runs_as_it_stands(tmp_path: Path) -> None:
    """With the binary on PATH. SLURM_DEBUG makes srun list its options."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "pretrain").symlink_to(BINARY)
    options = f"--chdir {tmp_path} --export ALL,SLURM_DEBUG=1,PATH={tmp_path}/bin:{os.environ['PATH']}"
    state, restarts, said = submit(tmp_path / "run", options, words(tmp_path / "run", batch_size=8), "").finish()
    assert (state, restarts) == ("COMPLETED", 0), said
    assert "ranks: 8 on 1 machine, started by srun" in said
    assert re.search(r"srun: cpus-per-task +: 4\n", said)


def test_a_job_that_fails_is_not_requeued(tmp_path: Path) -> None:
    job = submit(tmp_path / "run", "--ntasks-per-node 2", words(tmp_path / "run", data=tmp_path / "absent"))
    state, restarts, said = job.finish()
    assert (state, restarts) == ("FAILED", 0), said
    assert "absent" in said


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory: pytest.TempPathFactory) -> Run:
    return train(tmp_path_factory.mktemp("unbroken"), {**LONG, "gpus": 2})


def test_the_script_saves_before_its_limit_and_requeues(timed: dict[str, Job], unbroken: Run) -> None:
    state, restarts, said = timed["warned"].finish()
    assert (state, restarts) == ("COMPLETED", 1), said
    (step,) = re.findall(r"stopped after step (\d+) of \d+ \(SIGUSR1\)", said)
    assert f"resuming after step {step}" in said
    assert weights(timed["warned"].folder) == weights(unbroken.folder)


def test_a_job_that_reaches_its_limit_saves(timed: dict[str, Job], unbroken: Run) -> None:
    job = timed["unwarned"]
    state, restarts, said = job.finish()
    assert (state, restarts) == ("TIMEOUT", 0), said
    (step,) = re.findall(r"stopped after step (\d+) of \d+ \(SIGTERM\)", said)
    resumed = train(job.folder, LONG, ["srun", "--ntasks", 2])
    assert f"resuming after step {step}" in resumed.messages
    assert weights(job.folder) == weights(unbroken.folder)
