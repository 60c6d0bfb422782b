"""Loads a checkpoint that was trained with `adapter_size` into a transformers model.

    model = load_with_adapters("runs/bert_base_adapter/latest", AutoModelForSequenceClassification, num_labels=3)

As a script, it fills a mask: python load_adapters.py CHECKPOINT "The river flows into the [MASK]."
"""

import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file
from transformers.activations import ACT2FN


class Adapter(torch.nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        self.down = torch.nn.Linear(config.hidden_size, config.adapter_size)
        self.activation = ACT2FN[config.activation if config.model_type == "distilbert" else config.hidden_act]
        self.up = torch.nn.Linear(config.adapter_size, config.hidden_size)

    def forward(self, x: torch.Tensor) -> Any:
        return x + self.up(self.activation(self.down(x)))

    def after_source(self, _module: object, _inputs: object, output: torch.Tensor) -> Any:
        return self(output)


def adapter_input(name: str, block: Any) -> Any:
    """The submodule whose output goes through this module's adapter, or None if it has none."""
    if name.endswith((".output", ".ffn")):
        return block.dropout
    # DistilBERT has no dropout after its attention's projection.
    return getattr(block, "out_lin", None)


def load_with_adapters(folder: str | Path, model_class: Any = transformers.AutoModelForMaskedLM, **options: Any) -> Any:
    """As in pretraining, only the encoder's adapters and layernorms need gradients. The pooler and the head do too."""
    model = model_class.from_pretrained(folder, **options)
    encoder, stored = model.base_model, load_file(Path(folder, "adapters.safetensors"))
    encoder.requires_grad_(False)
    for name, block in list(encoder.named_modules()):
        if isinstance(block, torch.nn.LayerNorm) or name == "pooler":
            block.requires_grad_(True)
        source = adapter_input(name, block)
        if source is not None:
            adapter = Adapter(model.config).to(next(block.parameters()))
            prefix = f"{model.base_model_prefix}.{name}.adapter."
            adapter.load_state_dict({key: stored[prefix + key] for key in adapter.state_dict()})
            block.adapter = adapter
            source.register_forward_hook(adapter.after_source)
    return model


def save_with_adapters(model: Any, folder: str | Path) -> None:
    """Writes a fine-tuned model and its tokenizer so that load_with_adapters and `pretrain` read them back."""
    transformers.AutoTokenizer.from_pretrained(model.name_or_path).save_pretrained(folder)
    model.save_pretrained(folder, state_dict={k: v for k, v in model.state_dict().items() if ".adapter." not in k})
    prefix = model.base_model_prefix
    adapters = {f"{prefix}.{k}": v for k, v in model.base_model.state_dict().items() if ".adapter." in k}
    save_file(adapters, Path(folder, "adapters.safetensors"))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
    for guess in transformers.pipeline("fill-mask", load_with_adapters(sys.argv[1]), tokenizer=tokenizer)(sys.argv[2]):
        print(f"{guess['token_str']:<18} {guess['score']:6.1%}")
