"""The released version, which `make compatibility` builds, and small runs that both it and today's binary can make."""

import os
from pathlib import Path

import pytest

from runs import SAMPLE, Settings

RELEASE = Path(os.environ.get("PRETRAIN_RELEASE", ""))
RELEASED_BINARY = str(RELEASE / "pretrain")
needs_release = pytest.mark.skipif(
    "PRETRAIN_RELEASE" not in os.environ, reason="PRETRAIN_RELEASE does not name a built release"
)

SMALL: Settings = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 64,
    "seq_len": 48,
    "batch_size": 4,
    "steps": 8,
    "warmup_steps": 2,
    "learning_rate": 3e-3,
    "device": "cpu",
    "precision": "fp32",
}
TEXT: Settings = {"data": SAMPLE / "train.txt", "eval_data": SAMPLE / "valid.txt", "vocab_size": 400}
