"""Runs the binary and reads what it leaves, for the checks that are written in Python."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("PRETRAIN", str(ROOT / "pretrain"))
BUILD = Path(os.environ.get("PRETRAIN_BUILD", ROOT / "build"))
SAMPLE = ROOT / "data" / "sample"
TIME_LIMIT_S = 1200

Settings = dict[str, Any]
Record = dict[str, Any]
Variables = Mapping[str, str] | None


def flags(settings: Settings) -> list[str]:
    return [f"--{key}={str(value).lower() if isinstance(value, bool) else value}" for key, value in settings.items()]


def attempt(command: Sequence[object], variables: Variables = None, text: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **(variables or {})},
        input=text,
        capture_output=True,
        encoding="utf-8",
        timeout=TIME_LIMIT_S,
        check=False,
    )


def succeed(command: Sequence[object], variables: Variables = None, text: str = "") -> subprocess.CompletedProcess[str]:
    done = attempt(command, variables, text)
    assert done.returncode == 0, f"status {done.returncode} from {' '.join(done.args)}\n{done.stdout}{done.stderr}"
    return done


def json_lines(text: str) -> list[Record]:
    return [json.loads(line) for line in text.splitlines()]


@dataclass(frozen=True)
class Run:
    """A run's folder, and what the binary said while it trained."""

    folder: Path
    messages: str

    @property
    def latest(self) -> Path:
        return (self.folder / "latest").resolve(strict=True)

    def steps(self) -> list[Record]:
        """The metrics of training, without those of evaluation."""
        return [line for line in json_lines((self.folder / "metrics.jsonl").read_text()) if "loss" in line]


def train(
    folder: Path, settings: Settings, wrapper: Sequence[object] = (), variables: Variables = None, binary: str = BINARY
) -> Run:
    done = succeed([*wrapper, binary, *flags({**settings, "log_every": 1, "out": folder})], variables)
    return Run(folder, done.stderr)


def examples_by_step(settings: Settings) -> list[list[Record]]:
    """What a run with these settings trains on."""
    examples = json_lines(succeed([BINARY, "batches", "--json", *flags(settings)]).stdout)
    return [[example for example in examples if example["step"] == step + 1] for step in range(settings["steps"])]
