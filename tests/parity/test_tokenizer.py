"""Tokenizing and training a vocabulary, beside Hugging Face's tokenizers.

The tests that need Google's vocabularies, its TFRecord example and WikiText-2 look in the folder that REFERENCE_DATA
names, and are skipped without it.
"""

import hashlib
import random
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pytest
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from runs import BINARY, SAMPLE, json_lines, succeed
from tokenizing import CODE_POINTS, read_lines, reference_folder, tokenize

SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
CASINGS = pytest.mark.parametrize("casing", ["uncased", "cased"])

# The start of the SHA-256 of all ids as 32-bit integers, each line encoded alone by tokenizers 0.23.3.
KNOWN_HASHES = {
    ("valid.txt", "uncased"): "dad5bad48d17fda159a9fba7afa5412d",
    ("valid.txt", "cased"): "0fd799920927d9dbce357c38fbed23ec",
    ("test.txt", "uncased"): "bae7b1109c99e9a1254cfe0e4f071c41",
    ("test.txt", "cased"): "7b2ebdcd92162a4736dc47b6a2095359",
}


@pytest.fixture
def reference() -> Path:
    return reference_folder()


def make_peer(entries: list[str], casing: str) -> Tokenizer:
    peer = Tokenizer(models.WordPiece({entry: index for index, entry in enumerate(entries)}, unk_token="[UNK]"))
    peer.normalizer = normalizers.BertNormalizer(lowercase=casing == "uncased")
    peer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    if entries:
        peer.add_special_tokens(SPECIALS)
    return peer


def spelling_entries(characters: Iterable[str]) -> list[str]:
    """With an entry for each character, the ids show exactly how text was normalised and split."""
    kept = [character for character in characters if character > " " and not character.isspace()]
    return SPECIALS + kept + [f"##{character}" for character in kept]


def differing_texts(folder: Path, entries: list[str], casing: str, texts: list[str]) -> list[str]:
    (folder / "vocab.txt").write_text("\n".join(entries) + "\n", encoding="utf-8")
    ours = tokenize(folder / "vocab.txt", texts, f"--lower-case={str(casing == 'uncased').lower()}")
    theirs = make_peer(entries, casing).encode_batch_fast(texts, add_special_tokens=False)
    return [text for text, ids, encoding in zip(texts, ours, theirs, strict=True) if ids != encoding.ids]


@CASINGS
def test_every_code_point(tmp_path: Path, casing: str) -> None:
    """Each stands between two combining marks that are out of order, so that its own combining class shows too."""
    words = [f"\U0001d16d{character}\U0001d165" for character in CODE_POINTS]
    entries = spelling_entries(character for character in CODE_POINTS if ord(character) < 0x30000)
    lines = [" ".join(words[start : start + 64]) for start in range(0, len(words), 64)]
    suspects = [word for line in differing_texts(tmp_path, entries, casing, lines) for word in line.split(" ")]
    wrong = suspects and differing_texts(tmp_path, entries, casing, suspects)
    assert " ".join(f"{ord(word[1]):04X}" for word in wrong) == ""
    assert not suspects


def random_texts(generator: random.Random, alphabets: list[list[str]]) -> list[str]:
    texts = []
    for _ in range(6000):
        chosen = [alphabets[0], *generator.sample(alphabets, 2)]
        runs = [generator.choices(generator.choice(chosen), k=generator.choice([1, 1, 2, 5, 15, 99])) for _ in range(6)]
        texts.append("".join("".join(run) + generator.choice(["", "", " ", ".", "  "]) for run in runs))
    return texts


@CASINGS
def test_random_unicode(tmp_path: Path, casing: str) -> None:
    generator = random.Random(2024)
    blocks = [(0, 0x80), (0x80, 0x250), (0x300, 0x530), (0x590, 0xF00), (0x1E00, 0x2300), (0x2FF0, 0x3100)]
    blocks += [(0x4DF0, 0x4E40), (0xAC00, 0xAD00), (0xF900, 0xF940), (0xFE00, 0x10000), (0x1D150, 0x1D1C8)]
    alphabets = [list("abcABC19"), [*SPECIALS, "[", "##"], generator.sample(CODE_POINTS, 500)]
    alphabets += [[chr(code) for code in range(*block)] for block in blocks]
    # A few characters are left out, so that some words have a gap.
    entries = spelling_entries(character for character in CODE_POINTS[:0x1E000] if ord(character) % 101)
    pieces = {"".join(generator.choices("abcABC19", k=generator.randint(2, 14))) for _ in range(4000)}
    entries += [generator.choice(["", "##"]) + piece for piece in sorted(pieces)]
    assert differing_texts(tmp_path, entries, casing, random_texts(generator, alphabets))[:3] == []


@CASINGS
def test_folders_that_transformers_writes(tmp_path: Path, casing: str) -> None:
    lower_case = casing == "uncased"
    vocab, model = tmp_path / "vocab.txt", tmp_path / "model"
    succeed([BINARY, "vocab", SAMPLE / "train.txt", "--size=800", f"--lower-case={lower_case}", "--out", vocab])
    peer = transformers.BertTokenizer(vocab=str(vocab), do_lower_case=lower_case)
    peer.save_pretrained(model)
    succeed([BINARY, "prepare", SAMPLE / "valid.txt", "--vocab", model, "--out", tmp_path / "shards"])
    lines = read_lines(SAMPLE / "valid.txt")
    for path in (vocab, model, model / "tokenizer.json", tmp_path / "shards"):
        assert tokenize(path, lines) == peer(lines, add_special_tokens=False)["input_ids"]


def trained_tokens(shards: Path) -> list[int]:
    """The ids of a corpus that fits one row, with the masks undone."""
    flags = ["--json", "--seq-len=8192", "--max-position-embeddings=8192", "--batch-size=1", "--nsp=false"]
    examples = json_lines(succeed([BINARY, "batches", "--data", shards, *flags]).stdout)
    pairs = [zip(example["input_ids"][1:-1], example["labels"][1:-1], strict=True) for example in examples]
    return [shown if label < 0 else label for example in pairs for shown, label in example]


@pytest.mark.parametrize("dtype", ["uint16", "int32", ">i8"])
def test_arrays_that_numpy_writes(tmp_path: Path, dtype: str) -> None:
    (tmp_path / "vocab.txt").write_text("\n".join(SPECIALS + [f"w{index}" for index in range(600)]))
    ids = np.arange(5, 605, dtype=dtype).reshape(20, 30)
    np.save(tmp_path / "ids.npy", ids)
    succeed([BINARY, "prepare", tmp_path / "ids.npy", "--vocab", tmp_path / "vocab.txt", "--out", tmp_path / "shards"])
    assert trained_tokens(tmp_path / "shards") == ids.flatten().tolist()


@CASINGS
def test_known_answers(reference: Path, casing: str) -> None:
    vocab = reference / f"data/bert-base-{casing}-vocab.txt"
    cases = json_lines((reference / "tokenizer-cases.jsonl").read_text())
    assert tokenize(vocab, [case["text"] for case in cases]) == [case[casing] for case in cases]
    for name in ("valid.txt", "test.txt"):
        ids = [index for line in tokenize(vocab, read_lines(reference / "data/wikitext-2" / name)) for index in line]
        assert hashlib.sha256(np.array(ids, dtype="<i4").tobytes()).hexdigest().startswith(KNOWN_HASHES[name, casing])


def test_googles_tfrecords(reference: Path, tmp_path: Path) -> None:
    """With the masked tokens put back, the 6,207 tokens less three special ones a record are all from the text."""
    vocab = reference / "data/bert-base-uncased-vocab.txt"
    succeed([BINARY, "prepare", reference / "data/tf_examples.tfrecord", "--vocab", vocab, "--out", tmp_path])
    ids = trained_tokens(tmp_path)
    assert len(ids) == 6207 - 3 * 60
    assert set(ids) <= {
        index for line in tokenize(vocab, read_lines(reference / "data/sample_text.txt")) for index in line
    }


@pytest.mark.parametrize("size", [8000, 30000])
def test_trained_vocabulary_is_as_compact(reference: Path, tmp_path: Path, size: int) -> None:
    train, valid = reference / "data/wikitext-2/train.txt", read_lines(reference / "data/wikitext-2/valid.txt")
    succeed([BINARY, "vocab", train, "--size", size, "--out", tmp_path / "vocab.txt"])
    assert len(set(read_lines(tmp_path / "vocab.txt"))) == size
    peer = make_peer([], "uncased")
    peer.train([str(train)], trainers.WordPieceTrainer(vocab_size=size, special_tokens=SPECIALS, show_progress=False))
    ours = [index for line in tokenize(tmp_path / "vocab.txt", valid) for index in line]
    theirs = [index for encoding in peer.encode_batch_fast(valid) for index in encoding.ids]
    words = sum(len(line.split()) for line in valid)
    print(f"\n{size} entries: {len(ours) / words:.4f} tokens a word, and {len(theirs) / words:.4f} in tokenizers")
    assert len(ours) <= 1.02 * len(theirs)
    unknown = SPECIALS.index("[UNK]")
    assert ours.count(unknown) <= theirs.count(unknown)
