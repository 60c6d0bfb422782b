"""A script written for the released version still finds its commands, flags, JSON keys, files and make targets."""

import json
import os
import re
from pathlib import Path

import pytest

from release import RELEASE, RELEASED_BINARY, SMALL, TEXT, needs_release
from runs import BINARY, ROOT, SAMPLE, attempt, flags, json_lines, succeed, train

pytestmark = needs_release

COMMANDS = ["train", "doctor", "bench", "eval", "fill", "embed", "prepare", "vocab", "tokenize", "batches"]
COMMON_VALUES = ["1", "100", "0.1", "10m", "bert_tiny.cfg"]


def released_flags(command: str) -> dict[str, list[str]]:
    """Each flag in the command's help, with spellings to try: bare, with its default, and with each listed word."""
    spellings = {}
    for entry in re.split(r"\n  (?=--)", succeed([RELEASED_BINARY, command, "--help"]).stdout.split("Flags:")[1])[1:]:
        flag, default, *words = entry.split()
        choices = re.search(r"One of (.*?)\.", " ".join(words))
        values = [default, *COMMON_VALUES, *(re.split(", | or ", choices[1]) if choices else [])]
        spellings[flag] = [flag, *(f"{flag}={value}" for value in values)]
    return spellings


def accepts(binary: str, command: str, spelling: str) -> bool:
    """Flags are read in order, so an error about the last one shows that the first was taken. Nothing runs."""
    return "unknown flag --end-of-flags" in attempt([binary, command, spelling, "--end-of-flags"]).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_still_taken(command: str) -> None:
    spellings = released_flags(command)
    assert spellings
    for flag, tried in spellings.items():
        released = [spelling for spelling in tried if accepts(RELEASED_BINARY, command, spelling)]
        assert released, f"no value was found for {flag}"
        assert [spelling for spelling in released if not accepts(BINARY, command, spelling)] == []


def test_every_preset_is_still_found() -> None:
    presets = [path.name for path in (RELEASE / "data" / "configs").iterdir()]
    assert presets
    assert [name for name in presets if not accepts(BINARY, "train", f"--config={name}")] == []


def key_paths(value: object, prefix: str = "") -> set[str]:
    """Every key at any depth, with the JSON type of each leaf, such as `.profile[].name: string`."""
    if isinstance(value, dict):
        return {path for key, inner in value.items() for path in key_paths(inner, f"{prefix}.{key}")}
    if isinstance(value, list):
        return {path for inner in value for path in key_paths(inner, f"{prefix}[]")}
    kinds = {str: "string", bool: "boolean", int: "number", float: "number"}
    return {prefix} | ({f"{prefix}: {kinds[type(value)]}"} if value is not None else set())


def outputs(binary: str, folder: Path, model_type: str) -> set[str]:
    """The files that `binary` leaves after each command, and the keys of all the JSON that it prints or writes."""
    model = SMALL | {"model_type": model_type}
    succeed([binary, "prepare", SAMPLE / "train.txt", "--vocab-size=400", "--holdout=0.2", "--out", folder / "shards"])
    run = train(folder / "run", model | TEXT, binary=binary)
    printing: list[list[object]] = [
        ["bench", *flags(model | {"steps": 2, "vocab_size": 400}), "--profile"],
        ["batches", *flags(model | TEXT | {"out": run.folder})],
        ["eval", "--model", run.latest, "--data", SAMPLE / "valid.txt", "--device=cpu"],
        ["fill", "--model", run.latest, "The [MASK] was cold.", "--device=cpu"],
    ]
    found = key_paths(json_lines((run.folder / "metrics.jsonl").read_text()), "metrics.jsonl")
    for words in printing:
        found |= key_paths(json_lines(succeed([binary, *words, "--json"]).stdout), str(words[0]))
    for path in [*(folder / "shards").rglob("*"), *run.folder.iterdir(), *run.latest.iterdir()]:
        name = re.sub(r"tfevents\..*", "tfevents", str(path.relative_to(folder)))
        found |= {name} | (key_paths(json.loads(path.read_text()), name) if path.suffix == ".json" else set())
    return found


@pytest.mark.parametrize("model_type", ["bert", "modernbert"])
def test_every_file_and_json_key_is_still_given(model_type: str, tmp_path: Path) -> None:
    released = outputs(RELEASED_BINARY, tmp_path / "released", model_type)
    assert {"bench[].tokens_per_s: number", "metrics.jsonl[].eval_loss: number", "run/loss.png"} <= released
    assert sorted(released - outputs(BINARY, tmp_path / "today", model_type)) == []


def test_every_documented_make_target_still_exists() -> None:
    makefiles = [RELEASE / "Makefile", *RELEASE.rglob("*.mk")]
    targets = {target for path in makefiles for target in re.findall(r"(?m)^# make ([a-z-]+)", path.read_text())}
    assert {"test", "gpu-check", "install"} <= targets
    database = attempt(["make", "-C", ROOT, "--question", "--print-data-base", "clean"], {"MAKEFLAGS": ""}).stdout
    assert targets - set(re.findall(r"(?m)^([a-z-]+):", database)) == set()


def test_every_script_that_the_manual_names_still_exists() -> None:
    pages = [RELEASE / "README.md", *RELEASE.glob("docs/*.md")]
    scripts = {script for page in pages for script in re.findall(r"scripts/[\w/-]+\.(?:sh|py)", page.read_text())}
    assert "scripts/slurm.sh" in scripts
    for script in scripts:
        assert (ROOT / script).is_file()
        assert os.access(ROOT / script, os.X_OK) >= os.access(RELEASE / script, os.X_OK), script
