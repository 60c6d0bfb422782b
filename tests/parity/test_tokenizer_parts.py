"""Each part of a tokenizer.json, and combinations of them, built with tokenizers and run beside it."""

import json
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from tokenizers import AddedToken, Regex, Tokenizer, models, processors, trainers
from tokenizers import normalizers as n
from tokenizers import pre_tokenizers as p

from runs import SAMPLE
from tokenizing import CODE_POINTS, differing, mixed_texts, peer_ids, prepare_records, read_lines

SPECIALS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
ADDED = [
    AddedToken("  ", normalized=True),
    AddedToken("Ab", normalized=True),
    AddedToken("the of", normalized=False),
    AddedToken("st", single_word=True, normalized=False),
    AddedToken("<L>", lstrip=True, normalized=False),
    AddedToken("<R>", rstrip=True, normalized=False),
]
TEXTS = mixed_texts(700, [*SPECIALS, "<L>", "<R>", "Ab", "st", "the of"])
# Planes 4 to 13 are empty, and 15 and 16 are private. Hangul syllables and ideographs are thinned out.
ASSIGNED = [
    character
    for character in CODE_POINTS
    if (code := ord(character)) < 0x3400
    or 0x9F00 <= code < 0xAD00
    or 0xF900 <= code < 0x20000
    or 0x2F800 <= code < 0x2FB00
    or (code % 16 == 0 and (code < 0x34000 or 0xE0000 <= code < 0xE1000))
]

NORMALIZERS: dict[str, Callable[[], Any]] = {
    "nfc": n.NFC,
    "nfd": n.NFD,
    "nfkc": n.NFKC,
    "nfkd": n.NFKD,
    "lowercase": n.Lowercase,
    "strip_accents": n.StripAccents,
    "nmt": n.Nmt,
    "bert_keeping_accents": lambda: n.BertNormalizer(strip_accents=False),
    "bert_only_stripping": lambda: n.BertNormalizer(False, False, True, False),
}
MORE_NORMALIZERS: dict[str, Callable[[], Any]] = {
    "strip": n.Strip,
    "strip_right": lambda: n.Strip(left=False),
    "prepend": lambda: n.Prepend("\u2581"),
    "quotes": lambda: n.Sequence([n.Replace("``", '"'), n.Replace("''", '"')]),
    "marker": lambda: n.Replace(" ", "\u2581"),
    "spaces": lambda: n.Replace(Regex(" {2,}"), " "),
    "whitespace": lambda: n.Replace(Regex(r"\s+"), " "),
    "breaks": lambda: n.Replace(Regex(r"\s{2,}|[\n\r\t]"), " "),
}
PRE_TOKENIZERS: dict[str, Callable[[], Any]] = {
    "bert": p.BertPreTokenizer,
    "whitespace": p.Whitespace,
    "digits": lambda: p.Sequence([p.CharDelimiterSplit(" "), p.Digits()]),
    "gpt2": lambda: p.ByteLevel(add_prefix_space=False),
}
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
MORE_PRE_TOKENIZERS: dict[str, Callable[[], Any]] = {
    "whitespace_split": p.WhitespaceSplit,
    "prefix_space": lambda: p.ByteLevel(add_prefix_space=True),
    "single_digits": lambda: p.Digits(individual_digits=True),
    "delimiter": lambda: p.CharDelimiterSplit("-"),
    "metaspace": p.Metaspace,
    "metaspace_never": lambda: p.Metaspace(prepend_scheme="never"),
    "metaspace_whole": lambda: p.Metaspace(split=False),
    "punctuation": lambda: p.Punctuation("contiguous"),
}


def save(folder: Path, peer: Tokenizer) -> tuple[Path, Tokenizer]:
    """The peer is read back, as a user's would be."""
    peer.add_special_tokens(SPECIALS)
    peer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    peer.save(str(folder / "tokenizer.json"))
    return folder / "tokenizer.json", Tokenizer.from_file(str(folder / "tokenizer.json"))


def spelling_peer(folder: Path, normalizer: Any = None, pre_tokenizer: Any = None) -> tuple[Path, Tokenizer]:
    """With an entry for each byte at a word's start and within it, the ids show every change and every split."""
    alphabet = sorted(p.ByteLevel.alphabet())
    entries = SPECIALS + alphabet + [f"##{letter}" for letter in alphabet]
    ids = {entry: index for index, entry in enumerate(entries)}
    peer = Tokenizer(models.WordPiece(ids, unk_token="<unk>", max_input_chars_per_word=10**6))
    peer.normalizer = normalizer
    spell = p.ByteLevel(add_prefix_space=False, use_regex=False)
    steps = [pre_tokenizer] if isinstance(pre_tokenizer, p.ByteLevel) else [pre_tokenizer, spell]
    peer.pre_tokenizer = p.Sequence([step for step in steps if step])
    return save(folder, peer)


def differing_characters(path: Path, peer: Tokenizer, form: str) -> list[str]:
    words = [form.format(character) for character in ASSIGNED]
    lines = [" ".join(words[start : start + 64]) for start in range(0, len(words), 64)]
    suspects = differing(path, peer, lines)
    return suspects and (differing(path, peer, " ".join(suspects).split(" ")) or suspects)


@pytest.mark.parametrize("name", [*NORMALIZERS, *MORE_NORMALIZERS])
def test_normalizer(tmp_path: Path, name: str) -> None:
    make = {**NORMALIZERS, **MORE_NORMALIZERS}[name]
    path, peer = spelling_peer(tmp_path, make(), p.CharDelimiterSplit(" ") if name in NORMALIZERS else None)
    if name in NORMALIZERS:
        # The marks around it show whether it composes, and its combining class.
        assert differing_characters(path, peer, "e\u0301{}\u0323" if name.startswith("nf") else "{}") == []
    path, peer = spelling_peer(tmp_path, make())
    assert differing(path, peer, [*TEXTS, "a" + "\u0301\u0323\u05b0" * 30]) == []


@pytest.mark.parametrize("name", [*PRE_TOKENIZERS, *MORE_PRE_TOKENIZERS])
def test_pre_tokenizer(tmp_path: Path, name: str) -> None:
    path, peer = spelling_peer(tmp_path, None, {**PRE_TOKENIZERS, **MORE_PRE_TOKENIZERS}[name]())
    assert differing(path, peer, TEXTS) == []
    if name in PRE_TOKENIZERS:
        assert differing_characters(path, peer, "a{0}1{0}!" if name == "gpt2" else "a{}!") == []


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("behavior", BEHAVIORS)
def test_split(tmp_path: Path, behavior: str, invert: bool) -> None:
    assert differing(*spelling_peer(tmp_path, None, p.Split(" ", behavior, invert)), TEXTS) == []


def test_metaspace_before_the_first_word_only(tmp_path: Path) -> None:
    splitter = p.Sequence([p.WhitespaceSplit(), p.Metaspace(prepend_scheme="first")])
    assert differing(*spelling_peer(tmp_path, None, splitter), TEXTS) == []


def test_rounding_decides_between_unigram_splits_of_equal_score(tmp_path: Path) -> None:
    generator, letters = random.Random(1), "abcdefghijklmnopqrstuvwxyz"
    scores = [(letter * length, -generator.uniform(8, 12)) for letter in letters for length in (1, 2, 3)]
    peer = Tokenizer(models.Unigram([(special, 0.0) for special in SPECIALS] + scores, unk_id=3))
    texts = [first + letter * length for first in letters for letter in letters for length in (4, 5, 7, 8)]
    assert differing(*save(tmp_path, peer), texts) == []


def trained_peer(kind: str, generator: random.Random) -> Tokenizer:
    common: dict[str, Any] = {"vocab_size": 700, "special_tokens": SPECIALS, "show_progress": False}
    model, trainer = {
        "WordPiece": (models.WordPiece(unk_token="<unk>"), trainers.WordPieceTrainer(**common)),
        "BPE": (models.BPE(unk_token="<unk>"), trainers.BpeTrainer(**common, limit_alphabet=300)),
        "Unigram": (models.Unigram(), trainers.UnigramTrainer(**common, unk_token="<unk>")),
    }[kind]
    peer = Tokenizer(model)
    normalizers = generator.sample([*NORMALIZERS.values(), *MORE_NORMALIZERS.values()], generator.randint(0, 3))
    splitters = generator.sample([*PRE_TOKENIZERS.values(), *MORE_PRE_TOKENIZERS.values()], generator.randint(1, 2))
    peer.normalizer = n.Sequence([make() for make in normalizers])
    peer.pre_tokenizer = p.Sequence([make() for make in splitters])
    peer.train_from_iterator(read_lines(SAMPLE / "train.txt")[:300] + TEXTS[:25], trainer)
    return peer


def with_options(peer: Tokenizer, generator: random.Random) -> Tokenizer:
    description = json.loads(peer.to_str())
    model = description["model"]
    for option in ["fuse_unk", "ignore_merges", "byte_fallback"]:
        if option in model:
            model[option] = generator.random() < 0.5
    if model["type"] == "Unigram":  # SentencePiece's scores are floats
        model["vocab"] = [[entry, float(np.float32(score))] for entry, score in model["vocab"]]
    for entry in [f"<0x{byte:02X}>" for byte in range(256)] if model.get("byte_fallback") else []:
        if model["type"] == "BPE":
            model["vocab"][entry] = len(model["vocab"])
        else:
            model["vocab"].append([entry, 0.0])
    return Tokenizer.from_str(json.dumps(description))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", ["WordPiece", "BPE", "Unigram"])
def test_combination(tmp_path: Path, kind: str, seed: int) -> None:
    """A prompt's ids agree, and so do those of a document that the pipeline takes in several parts."""
    generator = random.Random(f"{kind}{seed}")
    peer = with_options(trained_peer(kind, generator), generator)
    # tokenizers fails on an added token that its normalizer turns into nothing.
    peer.add_tokens([token for token in generator.sample(ADDED, 4) if peer.normalizer.normalize_str(token.content)])
    path, peer = save(tmp_path, peer)
    assert differing(path, peer, TEXTS) == []
    plain = [text for text in TEXTS if "<" not in text]
    documents = ["a" + " ".join(plain * 3), "a" + (SAMPLE / "train.txt").read_text()[:150_000]]
    assert prepare_records(tmp_path / "shards", path, documents)[0] == peer_ids(peer, documents)
