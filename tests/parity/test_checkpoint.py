"""A checkpoint, opened as a user of transformers would open it."""

import json
from pathlib import Path

import pytest
import torch
import transformers

from cases import BASE, TOLERANCE, assert_within_tolerance, errors, perturbed_model, read_weights
from runs import BINARY, BUILD, SAMPLE, Settings, examples_by_step, flags, json_lines, succeed, train
from twin import UNSCORED, collate, load_model

PRINT_LOGITS = BUILD / "tests/parity/print_logits"

MODELS: dict[str, Settings] = {
    "defaults": {},
    "tanh GELU, large epsilon, more types": {"hidden_act": "gelu_new", "layer_norm_eps": 0.01, "type_vocab_size": 3},
}


@pytest.mark.parametrize("nsp", [True, False])
def test_loads_with_no_missing_or_unexpected_tensor(tmp_path: Path, nsp: bool) -> None:
    dropout = {"hidden_dropout_prob": 0.25, "attention_probs_dropout_prob": 0.125}
    checkpoint = train(tmp_path, {**BASE, **dropout, "nsp": nsp, "steps": 1}).latest
    model, report = transformers.AutoModelForPreTraining.from_pretrained(checkpoint, output_loading_info=True)

    assert {"missing_keys", "unexpected_keys", "mismatched_keys"} <= report.keys()
    assert {kind: names for kind, names in report.items() if names} == {}
    assert type(model) is transformers.BertForPreTraining
    assert model.dtype == torch.float32
    assert model.get_output_embeddings().weight is model.get_input_embeddings().weight
    assert read_weights(checkpoint).keys() == dict(model.named_parameters()).keys()
    expected = {key: value for key, value in {**BASE, **dropout}.items() if hasattr(model.config, key)}
    assert {key: getattr(model.config, key) for key in expected} == expected


def test_initial_weights_are_drawn_as_transformers_draws_them(tmp_path: Path) -> None:
    checkpoint = train(tmp_path, {**BASE, "stop_after": 0}).latest
    ours = read_weights(checkpoint)
    config = transformers.AutoConfig.from_pretrained(checkpoint)
    for name, theirs in transformers.BertForPreTraining(config).named_parameters():
        # This covers the zero row of [PAD] too.
        assert torch.equal(ours[name] == 0, theirs == 0), name
        if theirs.ndim == 1:
            assert torch.equal(ours[name], theirs.double()), name
        else:
            five_standard_errors = 5 * config.initializer_range / theirs.numel() ** 0.5
            assert ours[name].mean().item() == pytest.approx(0, abs=five_standard_errors), name
            assert ours[name].std().item() == pytest.approx(config.initializer_range, abs=five_standard_errors), name


@pytest.mark.parametrize("case", MODELS)
def test_gives_the_same_logits(tmp_path: Path, case: str) -> None:
    settings = {**BASE, **MODELS[case], "steps": 1}
    settings["init"] = perturbed_model(tmp_path, settings)
    examples = examples_by_step(settings)[0]
    slots = json_lines(succeed([PRINT_LOGITS, *flags(settings)]).stdout)
    ours = {(slot["row"], slot["column"]): torch.tensor(slot["logits"], dtype=torch.float64) for slot in slots}

    with torch.no_grad():
        output = load_model(settings["init"]).eval()(**collate(examples))
    theirs = {}
    for number, example in enumerate(examples):
        if example["next_sentence_label"] != UNSCORED:
            theirs[example["row"], example["column"]] = output.seq_relationship_logits[number]
        for position, label in enumerate(example["labels"]):
            if label != UNSCORED:
                theirs[example["row"], example["column"] + position] = output.prediction_logits[number, position]

    assert ours.keys() == theirs.keys()
    places = {"mlm": [p for p in theirs if len(theirs[p]) > 2], "nsp": [p for p in theirs if len(theirs[p]) == 2]}
    stacked = [{head: torch.stack([side[p] for p in places[head]]) for head in places} for side in (ours, theirs)]
    assert_within_tolerance("logits", errors(*stacked))
    assert max((ours[place] - theirs[place]).abs().max() for place in theirs) <= TOLERANCE


@pytest.mark.parametrize("lower_case", [True, False])
def test_tokenizer_loads_with_the_right_casing(tmp_path: Path, lower_case: bool) -> None:
    checkpoint = train(tmp_path, {**BASE, "lower_case": lower_case, "stop_after": 0}).latest
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    config = transformers.AutoConfig.from_pretrained(checkpoint)

    assert (tokenizer.tokenize("The") == tokenizer.tokenize("the")) == lower_case
    assert len(tokenizer) == config.vocab_size
    assert tokenizer.pad_token_id == config.pad_token_id
    assert tokenizer.model_max_length == config.max_position_embeddings
    lines = [*filter(None, (SAMPLE / "valid.txt").read_text().splitlines()), "The CAFÉ's naïve owl, 中文?"]
    ours = succeed([BINARY, "tokenize", "--vocab", checkpoint], text="\n".join(lines)).stdout
    assert [json.loads(ids) for ids in ours.splitlines()] == tokenizer(lines, add_special_tokens=False)["input_ids"]
