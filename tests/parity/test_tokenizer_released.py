"""The tokenizers of released encoders, loaded by name, beside tokenizers and transformers.

The tests on WikiText-2 look in the folder that REFERENCE_DATA names, and are skipped without it.
"""

import filecmp
import functools
import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
import transformers
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from runs import BINARY, SAMPLE, succeed, train
from tokenizing import (
    CODE_POINTS,
    SENTENCE,
    WORD,
    differing,
    mixed_texts,
    peer_ids,
    prepare_records,
    read_lines,
    read_shards,
    reference_folder,
    tokenize,
)

ROBERTA, XLM_R, MODERNBERT = "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base", "answerdotai/ModernBERT-base"
DISTILBERT = "distilbert/distilbert-base-uncased"
FILES = ["config.json", "tokenizer*.json", "special_tokens_map.json", "vocab.*", "merges.txt", "*.model"]
LITERALS = ["<s>", "</s>", "<mask>", "<unk>", "[MASK]", "[SEP]", "[unused1]", "|||EMAIL_ADDRESS|||", " " * 25]
TINY = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 64, "seq_len": 32}
TINY |= {"max_position_embeddings": 64, "batch_size": 1, "steps": 1}
PROBES = ["Hello,  Wörld! ﬁn\n\t你好 1000000", "It is <mask> or [MASK].", " leading"]


@dataclass(frozen=True)
class Released:
    name: str
    peer: Tokenizer


def download(name: str) -> Path:
    try:
        return Path(snapshot_download(name, allow_patterns=FILES))
    except OSError as failure:
        pytest.skip(f"{name} cannot be downloaded: {failure}")


@pytest.fixture(scope="module", params=[ROBERTA, XLM_R, MODERNBERT, DISTILBERT])
def released(request: pytest.FixtureRequest) -> Released:
    folder = download(request.param)
    return Released(request.param, Tokenizer.from_file(str(folder / "tokenizer.json")))


def test_every_code_point(released: Released) -> None:
    """Every other one follows a letter that SentencePiece's table replaces together with a mark after it."""
    words = [character if ord(character) > 0xFFFF else f"{character} \u00aa{character}" for character in CODE_POINTS]
    lines = [" ".join(words[start : start + 256]) for start in range(0, len(words), 256)]
    suspects = " ".join(differing(released.name, released.peer, lines))
    assert not suspects or differing(released.name, released.peer, suspects.split(" ")) == []
    assert not suspects


def test_random_text(released: Released) -> None:
    """A run of one character has splits of equal score, and merges of equal rank."""
    runs = [
        start + chr(code) * length for start in ("", "1", "x") for code in range(33, 127) for length in range(2, 24)
    ]
    assert differing(released.name, released.peer, mixed_texts(5000, LITERALS) + runs) == []


def test_distilroberta_has_the_tokenizer_of_roberta() -> None:
    name = "distilbert/distilroberta-base"
    path = download(name) / "tokenizer.json"
    assert filecmp.cmp(path, download(ROBERTA) / "tokenizer.json", shallow=False)
    assert differing(name, Tokenizer.from_file(str(path)), mixed_texts(500, LITERALS)) == []


def test_wikitext(released: Released, tmp_path: Path) -> None:
    """Line by line, and then as articles, whose lines are joined by a space."""
    path = reference_folder() / "data/wikitext-2/valid.txt"
    assert differing(released.name, released.peer, read_lines(path) + read_lines(path.with_name("test.txt"))) == []
    text = path.read_text(encoding="utf-8").replace("<unk>", "unk")
    (tmp_path / "text").write_text(text, encoding="utf-8")
    succeed([BINARY, "prepare", tmp_path / "text", "--vocab", released.name, "--out", tmp_path / "shards"])
    articles = re.split(r"\n(?= \n = [^=\n]+ = \n \n)", text)
    joined = [" ".join(line.strip() for line in article.split("\n") if line.strip()) for article in articles]
    assert read_shards(tmp_path / "shards")[0] == peer_ids(released.peer, joined)


def test_documents_are_tokenized_whole(released: Released, tmp_path: Path) -> None:
    sample = (SAMPLE / "train.txt").read_text(encoding="utf-8")[:200_000]
    documents = [
        "One.  Two!\n\nThree \u3002Four",
        sample,
        "a" + "".join(mixed_texts(4000, [" " * 25])).replace("<", ""),
    ]
    if released.name != DISTILBERT:
        documents += ["\ufdfa" * 30_000, "ab" * 100_000, "a" + " " * 100_001 + "b"]
    ids, marks = prepare_records(tmp_path, released.name, documents)
    assert ids == peer_ids(released.peer, documents)
    assert marks[0].count(SENTENCE) == 3


def test_words_and_sentences_are_marked(released: Released, tmp_path: Path) -> None:
    sentences = ["Antidisestablishmentarianism isn't (hardly) new.", " Zyzzyvas eat 12345 palms!", " Unquestionably."]
    _, [marks] = prepare_records(tmp_path, released.name, ["".join(sentences)])
    encoding = released.peer.encode("".join(sentences), add_special_tokens=False)
    starts = [word != before for word, before in zip(encoding.word_ids, [None, *encoding.word_ids], strict=False)]
    assert [mark >= WORD for mark in marks] == starts
    lengths = [len(ids) for ids in peer_ids(released.peer, sentences)]
    assert [at for at, mark in enumerate(marks) if mark == SENTENCE] == [lengths[0], lengths[0] + lengths[1]]


def test_a_special_token_in_a_corpus_is_text(released: Released) -> None:
    specials = {
        index: token.content for index, token in released.peer.get_added_tokens_decoder().items() if token.special
    }
    [ids] = tokenize(released.name, [" ".join(specials.values())], "--plain")
    assert not set(ids) & set(specials)
    assert released.peer.decode(ids).replace(" ", "").lower() == "".join(specials.values()).lower()


@functools.cache
def behavior_in_transformers(folder: Path) -> object:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    return tokenizer(PROBES)["input_ids"], tokenizer.mask_token_id, tokenizer.pad_token_id


@pytest.mark.parametrize(
    ("name", "model_type"),
    [
        (ROBERTA, "bert"),
        (ROBERTA, "modernbert"),
        (XLM_R, "bert"),
        (MODERNBERT, "bert"),
        (DISTILBERT, "modernbert"),
        (DISTILBERT, "roberta"),
    ],
)
def test_any_architecture_carries_the_tokenizer(tmp_path: Path, name: str, model_type: str) -> None:
    original = download(name)
    (tmp_path / "text").write_text("\n".join(read_lines(SAMPLE / "valid.txt")[:40]))
    succeed([BINARY, "prepare", tmp_path / "text", "--vocab", name, "--out", tmp_path / "shards"])
    run = train(tmp_path / "run", {**TINY, "model_type": model_type, "device": "cpu", "data": tmp_path / "shards"})
    carried = [path.name for pattern in FILES[1:] for path in original.glob(pattern) if "config" not in path.name]
    for folder in (tmp_path / "shards", run.latest):
        assert filecmp.cmpfiles(original, folder, carried, shallow=False)[0] == carried
    # XLM-R's takes seconds to load, and its checkpoint has the files of the shards.
    for folder in [run.latest] if name == XLM_R else [run.latest, tmp_path / "shards"]:
        assert behavior_in_transformers(folder) == behavior_in_transformers(original)
    shutil.rmtree(tmp_path / "run")


def test_vocab_json_with_merges(tmp_path: Path) -> None:
    original = download(ROBERTA)
    for name in ("vocab.json", "merges.txt"):
        shutil.copy(original / name, tmp_path)
    peer = Tokenizer.from_file(str(original / "tokenizer.json"))
    for path in (tmp_path, tmp_path / "vocab.json"):
        assert differing(path, peer, mixed_texts(500, LITERALS)) == []
    settings = {**TINY, "device": "cpu", "data": SAMPLE / "valid.txt", "vocab": tmp_path / "vocab.json"}
    for model_type in ("bert", "modernbert"):
        run = train(tmp_path / model_type, {**settings, "model_type": model_type})
        ids = transformers.AutoTokenizer.from_pretrained(run.latest)(PROBES[0])["input_ids"]
        assert ids == peer.encode(PROBES[0]).ids


@pytest.mark.parametrize("model_type", ["bert", "modernbert", "xlm-roberta"])
def test_a_trained_bpe_loads_in_transformers(tmp_path: Path, model_type: str) -> None:
    settings = {**TINY, "device": "cpu", "data": SAMPLE / "valid.txt", "tokenizer": "bpe", "vocab_size": 600}
    latest = train(tmp_path / "run", {**settings, "model_type": model_type}).latest
    tokenizer, texts = transformers.AutoTokenizer.from_pretrained(latest), mixed_texts(500, ["<s>"])
    assert 60 < tokenizer.model_max_length <= 64
    assert tokenizer("a", "b").get("token_type_ids") == ([0, 0, 0, 1, 1] if model_type == "bert" else None)
    ours = tokenize(latest, texts)
    assert tokenizer(texts)["input_ids"] == [[tokenizer.cls_token_id, *ids, tokenizer.sep_token_id] for ids in ours]
    assert [tokenizer.backend_tokenizer.decode(ids) for ids in ours] == texts
    prompt = "The river flows into the [MASK]."
    [theirs] = transformers.pipeline("fill-mask", str(latest), device="cpu")(prompt, top_k=1)
    [[answer]] = json.loads(
        succeed(
            [BINARY, "fill", "--model", latest, "--json", "--top-k=1", "--device=cpu", "--precision=fp32", prompt]
        ).stdout
    )
    assert (answer["id"], answer["probability"]) == (theirs["token"], pytest.approx(theirs["score"], rel=1e-4))


def test_a_trained_bpe_is_as_compact(tmp_path: Path) -> None:
    folder, size = reference_folder() / "data/wikitext-2", 30000
    valid = [line.strip() for line in read_lines(folder / "valid.txt")]
    succeed([BINARY, "vocab", folder / "train.txt", "--tokenizer=bpe", "--size", size, "--out", tmp_path / "ours.json"])
    assert Tokenizer.from_file(str(tmp_path / "ours.json")).get_vocab_size() == size
    peer = Tokenizer(models.BPE())
    peer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    specials, alphabet = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"], pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=specials, initial_alphabet=alphabet, show_progress=False
    )
    peer.train_from_iterator([line.strip() for line in read_lines(folder / "train.txt")], trainer)
    ours, theirs = (sum(map(len, ids)) for ids in (tokenize(tmp_path / "ours.json", valid), peer_ids(peer, valid)))
    words = sum(len(line.split()) for line in valid)
    print(f"\n{size} entries: {ours / words:.4f} tokens a word, and {theirs / words:.4f} in tokenizers")
    assert ours <= 1.02 * theirs
