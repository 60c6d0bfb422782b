"""TensorBoard's own reader on a run's events."""

import shutil
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from runs import train

SETTINGS = {"config": "demo.cfg", "device": "cpu", "batch_size": 4, "steps": 9, "eval_every": 3, "checkpoint_every": 2}


def test_events_hold_the_metrics_once_after_a_lost_checkpoint(tmp_path: Path) -> None:
    train(tmp_path, {**SETTINGS, "stop_after": 6})
    shutil.rmtree(tmp_path / "checkpoints/step-6")
    lines = train(tmp_path, SETTINGS).steps()
    assert len(list(tmp_path.glob("events.out.tfevents.*"))) == 2
    reader = EventAccumulator(str(tmp_path)).Reload()

    tags = {f"train/{key}": key for key in ("loss", "mlm_loss", "mlm_accuracy", "grad_norm", "learning_rate", "epoch")}
    tags |= {"eval/loss": "eval_loss", "eval/mlm_accuracy": "eval_mlm_accuracy"}
    for tag, key in tags.items():
        expected = [(line["step"], pytest.approx(line[key], rel=1e-6)) for line in lines if key in line]
        assert [(event.step, event.value) for event in reader.Scalars(tag)] == expected
    uses = [reader.Scalars(f"time/{use}") for use in ("compute", "data", "evaluation", "checkpoints")]
    assert [sum(event.value for event in step) for step in zip(*uses, strict=True)] == pytest.approx([1] * 9, rel=1e-5)
    assert {"train/nsp_loss", "speed/mfu"}.isdisjoint(reader.Tags()["scalars"])
