"""What the comparisons with Hugging Face's tokenizers share: our ids for texts, and the contents of shards."""

import json
import os
import random
import sys
from pathlib import Path

import numpy as np
import pytest
from tokenizers import Tokenizer

from runs import BINARY, succeed

CODE_POINTS = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000]
WORD, SENTENCE, DOCUMENT = 1, 2, 3


def reference_folder() -> Path:
    if not os.environ.get("REFERENCE_DATA"):
        pytest.skip("REFERENCE_DATA is not set")
    return Path(os.environ["REFERENCE_DATA"])


def records_of(texts: list[str]) -> str:
    return "".join(json.dumps({"text": text}) + "\n" for text in texts)


def tokenize(vocab: Path | str, texts: list[str], *flags: str) -> list[list[int]]:
    done = succeed([BINARY, "tokenize", "--vocab", vocab, "--jsonl", *flags], text=records_of(texts))
    return [json.loads(line) for line in done.stdout.splitlines()]


def peer_ids(peer: Tokenizer, texts: list[str]) -> list[list[int]]:
    return [encoding.ids for encoding in peer.encode_batch_fast(texts, add_special_tokens=False)]


def differing(vocab: Path | str, peer: Tokenizer, texts: list[str], *flags: str) -> list[str]:
    """The shortest few of the texts whose ids differ."""
    results = zip(texts, tokenize(vocab, texts, *flags), peer_ids(peer, texts), strict=True)
    return sorted((text for text, ours, theirs in results if ours != theirs), key=len)[:3]


def read_lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").split("\n")[:-1]


def mixed_texts(count: int, extras: list[str]) -> list[str]:
    """Runs from a few alphabets each, among them those that normalizers and pre-tokenizers treat specially."""
    generator = random.Random(2025)
    blocks = [(0, 0x80), (0x80, 0x250), (0x300, 0x370), (0x370, 0x530), (0x590, 0xF00), (0x1100, 0x1200)]
    blocks += [(0x1E00, 0x2600), (0x2FF0, 0x3400), (0x4E00, 0x4E80), (0xAC00, 0xAC60), (0xFB00, 0x10000)]
    blocks += [(0x1D150, 0x1D1C8), (0x1F1E6, 0x1F200), (0x1F3F0, 0x1F470)]
    common = [list("abcst ABC19"), [" ", " ", "  ", "\n", "\t", "\r\n", "\u00a0", "\u3000", "\u2581", "\u200d"]]
    common += [["'s", "'ll", "'", "''", "``", "the", " of", "ing", ".", "-", "0", "000"], extras]
    rare = [[chr(code) for code in range(*block)] for block in blocks] + [generator.sample(CODE_POINTS, 500)]
    texts = []
    for _ in range(count):
        chosen = [*common, *generator.sample(rare, 2)]
        lengths = generator.choices([1, 1, 1, 2, 2, 3, 6, 30], k=generator.randint(0, 10))
        texts.append("".join("".join(generator.choices(generator.choice(chosen), k=length)) for length in lengths))
    return texts


def read_shards(folder: Path) -> tuple[list[list[int]], list[list[int]]]:
    """Each document's ids, and what begins at each of them, from a corpus of one shard (see docs/formats.md)."""
    header_bytes, block_tokens = 128, 1024
    data = np.fromfile(folder / "00000.shard", dtype=np.uint8)
    count = json.loads((folder / "corpus.json").read_text())["tokens"]
    blocks = data[header_bytes:].reshape(-(-count // block_tokens), -1)
    id_bytes = (blocks.shape[1] - block_tokens // 4) // block_tokens
    packed, ids = blocks[:, 8 : 8 + block_tokens // 4], blocks[:, 8 + block_tokens // 4 : -8]
    marks = (packed[..., None] >> np.array([0, 2, 4, 6]) & 3).flatten()[:count]
    values = (ids.reshape(-1, id_bytes).astype(np.int64) << 8 * np.arange(id_bytes)).sum(axis=1)[:count]
    starts = np.flatnonzero(marks == DOCUMENT)[1:]
    return [part.tolist() for part in np.split(values, starts)], [part.tolist() for part in np.split(marks, starts)]


def prepare_records(folder: Path, vocab: Path | str, texts: list[str]) -> tuple[list[list[int]], list[list[int]]]:
    command = [BINARY, "prepare", "-", "--layout=jsonl", "--vocab", vocab, "--overwrite", "--out", folder]
    succeed(command, text=records_of(texts))
    return read_shards(folder)
