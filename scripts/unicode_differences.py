"""Prints the code points on which Hugging Face's tokenizers differs from the installed utf8proc, as C initializers.

The tables in src/tokenizer/character_classes.c and normal_forms.c come from here.
"""

import ctypes
import ctypes.util
import sys
from collections.abc import Callable

from tokenizers import normalizers, pre_tokenizers

UTF8PROC = ctypes.CDLL(ctypes.util.find_library("utf8proc"))
UTF8PROC.utf8proc_category_string.restype = ctypes.c_char_p
UTF8PROC.utf8proc_NFKD.restype = ctypes.c_char_p
CATEGORIES = {code: UTF8PROC.utf8proc_category_string(code).decode() for code in range(1, sys.maxunicode + 1)}
# Planes 4 to 13 are empty, and 15 and 16 are private.
CODES = [code for code, category in CATEGORIES.items() if category != "Cs" and (code < 0x40000 or code >> 16 == 14)]


def show(name: str, differs: Callable[[int], bool]) -> None:
    ranges: list[list[int]] = []
    for code in filter(differs, CODES):
        if ranges and ranges[-1][1] == code - 1:
            ranges[-1][1] = code
        else:
            ranges.append([code, code])
    count = sum(last - first + 1 for first, last in ranges)
    print(f"/* {name}: {count} */", ", ".join(f"{{0x{first:X}, 0x{last:X}}}" for first, last in ranges))


def compare(name: str, theirs: Callable[[str], bool], categories: tuple[str, ...]) -> None:
    members = {code for code in CODES if theirs(chr(code))}
    show(f"more {name}", lambda code: code in members and not CATEGORIES[code].startswith(categories))
    show(f"fewer {name}", lambda code: code not in members and CATEGORIES[code].startswith(categories))


def joins(splitter: pre_tokenizers.PreTokenizer, first: str) -> Callable[[str], bool]:
    return lambda character: len(splitter.pre_tokenize_str(first + character + first)) == 1


def main() -> None:
    compare("letters", joins(pre_tokenizers.ByteLevel(add_prefix_space=False), "a"), ("L",))
    compare("numbers", joins(pre_tokenizers.ByteLevel(add_prefix_space=False), "1"), ("N",))
    compare("digits", joins(pre_tokenizers.Digits(), "1"), ("N",))
    compare("word characters", joins(pre_tokenizers.Whitespace(), "a"), ("L", "M", "Nd", "Nl", "Pc"))
    strip, decompose = normalizers.StripAccents(), normalizers.NFKD()
    compare("marks", lambda character: not strip.normalize_str(character), ("M",))
    show(
        "left whole by NFKD",
        lambda code: decompose.normalize_str(chr(code)).encode() != UTF8PROC.utf8proc_NFKD(chr(code).encode()),
    )


if __name__ == "__main__":
    main()
