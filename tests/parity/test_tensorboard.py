"""TensorBoard's own reader on a run's events."""

import shutil
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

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


def test_events_hold_the_settings_and_the_first_evaluation(tmp_path: Path) -> None:
    base = train(tmp_path / "base", SETTINGS)
    run = train(tmp_path / "_odd_ \x1b", {**SETTINGS, "init": base.latest, "learning_rate": 0.25e-3})
    reader = EventAccumulator(str(run.folder)).Reload()

    text = reader.Tensors("settings")[0].tensor_proto.string_val[0].decode()
    assert "    learning_rate = 0.00025\n" in text
    assert "_odd_ \\x1b\n" in text
    (content,) = reader.PluginTagToContent("hparams").values()
    hparams = metadata.parse_session_start_info_plugin_data(content).hparams
    assert (hparams["learning_rate"].number_value, hparams["device"].string_value) == (0.25e-3, "cpu")
    first = reader.Scalars("eval/loss")[0]
    assert (first.step, first.value) == (0, pytest.approx(base.steps()[-1]["eval_loss"], rel=1e-6))
