"""The binary that nvcc built, training on simulated GPUs with dropout on."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from runs import BINARY, SAMPLE, Record, Run, Settings, Variables, attempt, examples_by_step, flags, succeed, train
from simulated import GPUSIM, Simulation, needs_simulator

pytestmark = needs_simulator

# Rows end inside a tile, and the last micro-batch is short. Weights are larger than usual, and the rate is high, so
# that attention is far from uniform and each step's loss depends on the update before it.
SHARED: Settings = {
    "data": SAMPLE / "train.txt",
    "vocab_size": 301,
    "num_hidden_layers": 2,
    "intermediate_size": 160,
    "max_position_embeddings": 152,
    "initializer_range": 0.08,
    "hidden_dropout_prob": 0.1,
    "attention_probs_dropout_prob": 0.1,
    "seq_len": 150,
    "batch_size": 3,
    "micro_batch": 2,
    "learning_rate": 2e-3,
    "warmup_steps": 0,
    "epsilon": 1e-6,
    "steps": 4,
    "kernels": "baseline",
}
MODELS: dict[str, Settings] = {
    "heads of 64": {**SHARED, "hidden_size": 128, "num_attention_heads": 2},
    "heads of 32": {
        **SHARED,
        "hidden_size": 96,
        "num_attention_heads": 3,
        "hidden_act": "gelu_new",
        "optimizer": "lamb",
    },
    "short rows": {**SHARED, "hidden_size": 64, "num_attention_heads": 1, "seq_len": 100},
    "ModernBERT": {key: value for key, value in SHARED.items() if "dropout" not in key}
    | {
        "model_type": "modernbert",
        "hidden_size": 64,
        "num_attention_heads": 1,
        "local_attention": 40,
        "embedding_dropout": 0.1,
        "attention_dropout": 0.1,
        "mlp_dropout": 0.1,
    },
}
ARITHMETICS: dict[str, Settings] = {
    **{precision: {"precision": precision} for precision in ("fp32", "bf16", "fp16", "fp8")},
    "fp16 sums": {"precision": "fp16", "fp16_accumulation": True},
}
# Attention in fp32 has no tiles, and is slow to simulate. It walks 32 keys at a time, so these rows are long enough.
FP32_ROWS: Settings = {"seq_len": 60}
BASELINE_TARGETS = [("h100", "bf16"), ("h100", "fp32"), ("rtx2080super", "fp16")]
# The kernels that a specialized run of each architecture must reach, on each card.
PORTABLE = {"heads of 64": ["warp_norm", "list_wanted"], "ModernBERT": ["warp_norm", "list_wanted"]}
VARIANTS = {
    "h100": {
        "heads of 64": [*PORTABLE["heads of 64"], "hopper_attention_backward", "gelu_gemm_backward"],
        "ModernBERT": [*PORTABLE["ModernBERT"], "hopper_attention_backward"],
    },
    "rtx2080super": {**PORTABLE, "short rows": ["one_pass_attention_backward"]},
}
SPECIALIZED_TARGETS = [("h100", "bf16"), ("h100", "fp8"), ("rtx2080super", "fp16 sums")]
CASES = [
    *((*target, model, "baseline") for target in BASELINE_TARGETS for model in MODELS if model != "short rows"),
    *((*target, model, "specialized") for target in SPECIALIZED_TARGETS for model in VARIANTS[target[0]]),
]
TOLERANCES = {"fp32": 1e-3, "bf16": 1e-2, "fp16": 1e-2, "fp8": 3e-2}
METRICS = ("loss", "mlm_loss", "nsp_loss", "grad_norm")


def simulate(
    folder: Path, gpu: str, settings: Settings, options: Sequence[str] = (), variables: Variables = None
) -> tuple[Run, Record]:
    simulation = Simulation(folder / "report.json", gpu, options)
    run = train(folder / "run", {**settings, "device": "gpu"}, simulation.wrapper(), variables)
    # A kernel that fails its check at start-up gives way to a plain one, with a warning and the right numbers.
    assert "warning" not in run.messages.lower(), run.messages
    return run, simulation.clean_report()


@dataclass(frozen=True)
class Case:
    """One model on one GPU, with its plain run there and its run on the CPU."""

    gpu: str
    model: str
    settings: Settings
    run: Run
    report: Record
    cpu_run: Run

    def assert_follows_cpu(self, run: Run) -> None:
        assert len(run.steps()) == self.settings["steps"]
        pairs = list(zip(run.steps(), self.cpu_run.steps(), strict=True))
        errors = {
            (cpu["step"], key): abs(gpu[key] / cpu[key] - 1)
            for gpu, cpu in pairs
            for key in METRICS
            if cpu[key] is not None
        }
        print(f"at worst {max(errors.values()):.1e} from the CPU")
        tolerance = TOLERANCES[self.settings["precision"]]
        assert {place: error for place, error in errors.items() if not error <= tolerance} == {}

    def assert_same_bits(self, run: Run) -> None:
        for ours, theirs in zip(run.steps(), self.run.steps(), strict=True):
            assert [ours[key] for key in METRICS] == [theirs[key] for key in METRICS], f"step {ours['step']}"
        for name in ("model.safetensors", "optimizer.safetensors"):
            same = (run.latest / name).read_bytes() == (self.run.latest / name).read_bytes()
            assert same, f"{name} differs"


@pytest.fixture(scope="module", params=CASES, ids=", ".join)
def case(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Case:
    gpu, arithmetic, model, kernels = request.param
    common = MODELS[model] | (FP32_ROWS if arithmetic == "fp32" else {})
    settings = {**common, **ARITHMETICS[arithmetic], "kernels": kernels}
    run, report = simulate(tmp_path_factory.mktemp("gpu"), gpu, settings, ["--order", "late"])
    cpu_run = train(tmp_path_factory.mktemp("cpu"), {**common, "device": "cpu", "precision": "fp32"})
    return Case(gpu, model, settings, run, report, cpu_run)


@pytest.mark.parametrize("rows", [{}, FP32_ROWS], ids=["16 bits", "fp32"])
def test_the_rows_are_packed(rows: Settings) -> None:
    steps = examples_by_step(MODELS["heads of 64"] | rows)
    assert sum(map(len, steps)) > SHARED["steps"] * SHARED["batch_size"]


def test_follows_the_cpu(case: Case) -> None:
    case.assert_follows_cpu(case.run)


def test_takes_the_kernels_and_the_arithmetic_that_it_was_asked_for(case: Case) -> None:
    kernels, matmuls = (" ".join(row["name"] for row in case.report[table]) for table in ("kernels", "library_calls"))
    for name in VARIANTS[case.gpu].get(case.model, []):
        assert (name in kernels) == (case.settings["kernels"] == "specialized"), name
    assert ("rotary" in kernels) == (case.model == "ModernBERT" and case.settings["precision"] != "fp32")
    assert ("e4m3" in matmuls) == (case.settings["precision"] == "fp8")
    assert ("fp16-sums" in matmuls) == ("fp16_accumulation" in case.settings)


def test_replays_graphs_without_float_atomics(case: Case) -> None:
    assert case.report["totals"]["graph_launches"] >= case.settings["steps"]
    assert case.report["totals"]["float_atomics"] == 0


@pytest.mark.parametrize("options", ["--order early", "--order random --seed 7"])
def test_order_of_streams_blocks_and_warps_changes_no_bit(case: Case, tmp_path: Path, options: str) -> None:
    case.assert_same_bits(simulate(tmp_path, case.gpu, case.settings, options.split())[0])


def test_graphs_change_no_bit(case: Case, tmp_path: Path) -> None:
    run, report = simulate(tmp_path, case.gpu, {**case.settings, "cuda_graphs": False}, ["--seed", "3"])
    assert report["totals"]["graph_launches"] == 0
    case.assert_same_bits(run)


def test_a_resumed_run_ends_on_the_same_bits(case: Case, tmp_path: Path) -> None:
    stopped, _ = simulate(tmp_path, case.gpu, {**case.settings, "stop_after": 2})
    assert len(stopped.steps()) == 2
    resumed, report = simulate(tmp_path, case.gpu, case.settings)
    assert report["totals"]["graph_launches"] < case.report["totals"]["graph_launches"], "it started again"
    case.assert_same_bits(resumed)


@pytest.mark.parametrize(("gpu", "arithmetic"), [("h100", "bf16"), ("rtx2080super", "fp16")])
@pytest.mark.parametrize(
    "changes",
    [{"model_type": "roberta"}, {"model_type": "distilbert", "adapter_size": 16}],
    ids=lambda c: c["model_type"],
)
def test_the_variants_of_bert_follow_the_cpu(tmp_path: Path, gpu: str, arithmetic: str, changes: Settings) -> None:
    model = MODELS["short rows"] | changes | {"nsp": False}
    model |= {"init": train(tmp_path / "start", model | {"device": "cpu", "stop_after": 0}).latest}
    assert_one_run_follows_cpu(tmp_path, gpu, model, {"precision": arithmetic, "kernels": "specialized"})


def assert_one_run_follows_cpu(folder: Path, gpu: str, model: Settings, on_gpu: Settings) -> None:
    run, report = simulate(folder, gpu, model | on_gpu)
    cpu_run = train(folder / "cpu", {**model, "device": "cpu", "precision": "fp32"})
    Case(gpu, model["model_type"], model | on_gpu, run, report, cpu_run).assert_follows_cpu(run)


def test_xlm_r_s_classes_train_and_its_base_model_fits_in_8_gb(tmp_path: Path) -> None:
    succeed([BINARY, "vocab", SAMPLE / "train.txt", "--size=301", "--out", tmp_path / "vocab.txt"])
    entries = (tmp_path / "vocab.txt").read_text().splitlines()
    # The entries that the text uses come last, so that their ids need more than 16 bits.
    entries[5:5] = [f"unused{number}" for number in range(250_002 - len(entries))]
    (tmp_path / "vocab.txt").write_text("\n".join(entries))
    data: Settings = {"model_type": "xlm-roberta", "vocab": tmp_path / "vocab.txt", "vocab_size": "auto"}
    small = MODELS["short rows"] | data | {"hidden_size": 32, "seq_len": 24, "batch_size": 2, "steps": 2}
    assert_one_run_follows_cpu(tmp_path, "rtx2080super", small, {"precision": "fp16"})

    base = data | {"config": "roberta_base.cfg", "data": SAMPLE / "train.txt", "out": tmp_path / "base"}
    plan = succeed([*Simulation(tmp_path / "plan.json", "rtx2080super").wrapper(), BINARY, *flags(base), "--dry-run"])
    rows = re.search(r"256 rows of 512, micro_batch (\d+)", plan.stdout)
    assert rows
    assert int(rows[1]) >= 8
    assert "vocabulary of 250,002" in plan.stdout


def test_a_deadline_times_its_steps_and_changes_no_bit(tmp_path: Path) -> None:
    settings = MODELS["short rows"] | {"precision": "fp8", "schedule": "wsd", "stop_after": 3}
    timed, _ = simulate(tmp_path, "h100", settings | {"steps": "auto", "time_limit": "1000d", "warmup_steps": "auto"})
    (tmp_path / "fixed").mkdir()
    fixed, _ = simulate(tmp_path / "fixed", "h100", settings | {"steps": 20_000, "warmup_steps": 10_000})
    assert (timed.latest / "optimizer.safetensors").read_bytes() == (
        fixed.latest / "optimizer.safetensors"
    ).read_bytes()


def test_an_fp32_run_resumes_in_fp16_with_a_fresh_loss_scale(tmp_path: Path) -> None:
    settings = MODELS["heads of 64"]
    train(tmp_path / "run", {**settings, "device": "cpu", "precision": "fp32", "stop_after": 3})
    resumed, _ = simulate(tmp_path, "rtx2080super", {**settings, "precision": "fp16"})
    assert json.loads((resumed.latest / "state.json").read_text())["loss_scale"] == 512  # 3 x 150 tokens, rounded up


def test_follows_the_cpu_without_fused_epilogues(case: Case, tmp_path: Path) -> None:
    settings = {**case.settings, "precision": "bf16"} if case.settings["precision"] == "fp8" else case.settings
    case.assert_follows_cpu(simulate(tmp_path, case.gpu, settings, variables={"GPUSIM_LT": "minimal"})[0])


def test_fp8_scales_do_not_depend_on_the_passes_or_the_ranks(tmp_path: Path) -> None:
    settings = {**MODELS["heads of 64"], "device": "gpu", "precision": "fp8", "steps": 2}
    splits: list[Settings] = [{"micro_batch": 3}, {"micro_batch": 1}, {"micro_batch": 1, "gpus": 2}]
    runs = [train(tmp_path / str(i), settings | split, [GPUSIM, "--gpus", 2, "--"]) for i, split in enumerate(splits)]
    scales = [json.loads((run.latest / "state.json").read_text())["fp8_scale_exponents"] for run in runs]
    assert len(set(scales[0])) > 3
    assert scales[1:] == [scales[0]] * 2


def test_a_card_that_truncates_fp16_sums_is_refused(tmp_path: Path) -> None:
    settings = {**MODELS["heads of 64"], "device": "gpu", "fp16_accumulation": True, "out": tmp_path}
    command = [GPUSIM, "--gpu", "rtx2080super", "--", BINARY, *flags(settings)]
    done = attempt(command, {"GPUSIM_HALF_SUMS": "truncate"})
    assert done.returncode == 2
    assert "rounds fp16 sums too coarsely" in done.stderr
    assert "set fp16_accumulation = false" in done.stderr


@pytest.mark.parametrize(("gpu", "mentions"), [("rtx2080super", 1), ("t4", 0), ("h100", 0)])
def test_fp16_accumulation_is_mentioned_where_it_gains(tmp_path: Path, gpu: str, mentions: int) -> None:
    run = train(tmp_path, {**MODELS["heads of 32"], "device": "gpu", "stop_after": 0}, [GPUSIM, "--gpu", gpu, "--"])
    assert run.messages.count("fp16_accumulation = true") == mentions


@pytest.mark.parametrize(
    ("machine", "changes", "words"),
    [
        ("--gpus 0", {}, ["no usable gpu", "--device cpu"]),
        # The cause is the missing driver or the missing card, as the PCI bus of this machine shows.
        ("--driver none", {}, ["no usable gpu", "--device cpu"]),
        ("--driver 11.4", {}, ["driver", "11.4"]),
        ("--gpus 1", {"device": "gpu:1"}, ["gpu:1"]),
        ("--gpu rtx2080super", {"precision": "bf16"}, ["bf16", "fp16"]),
        ("--gpu rtx2080super", {"precision": "fp8"}, ["fp8", "ada", "precision = auto"]),
    ],
)
def test_an_unusable_gpu_is_refused(tmp_path: Path, machine: str, changes: Settings, words: list[str]) -> None:
    settings = {**MODELS["heads of 64"], "device": "gpu", "out": tmp_path / "run", **changes}
    done = attempt([GPUSIM, *machine.split(), "--", BINARY, *flags(settings)])
    assert done.returncode in (1, 2), done.stderr
    assert all(word in done.stderr.lower() for word in words), done.stderr
    assert not (tmp_path / "run" / "latest").exists()


@pytest.mark.parametrize(
    ("machine", "words"),
    [("--gpu h100", ["h100", "bf16"]), ("--gpu rtx2080super", ["2080", "fp16"]), ("--gpus 0", ["cpu"])],
)
def test_auto_names_its_choice_first(tmp_path: Path, machine: str, words: list[str]) -> None:
    settings = {**MODELS["heads of 32"], "device": "auto", "stop_after": 0}
    first_line = train(tmp_path, settings, [GPUSIM, *machine.split(), "--"]).messages.splitlines()[0]
    assert all(word in first_line.lower() for word in words), first_line
