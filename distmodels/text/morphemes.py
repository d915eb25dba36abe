"""The Korean tokenizer: Kiwi's morphemes as tokens. Only the distinct morphemes of a batch are spelled out."""

from array import array
from collections import defaultdict
from dataclasses import replace
from itertools import count

import numpy as np
import pyarrow as pa

from distmodels.text import korean
from distmodels.text.scanning import scan
from distmodels.text.tokens import Tokens


def _terms_by_morpheme(morphemes: list[tuple[str, str]], lowercase: bool) -> Tokens:
    """A document for each morpheme, holding its terms: one as a rule, none for a particle, two for 3.5."""
    spelled = [(korean.term_of(form, tag), tag) for form, tag in morphemes]
    foreign = pa.array([term for term, tag in spelled if korean.is_foreign(tag)], pa.large_string())
    split = iter(scan(foreign, on_whitespace=False, lowercase=lowercase).to_lists())
    lists = [
        next(split) if korean.is_foreign(tag) else [term.lower() if lowercase else term] if term else []
        for term, tag in spelled
    ]
    content = [korean.is_content(term, tag) for terms, (_, tag) in zip(lists, spelled, strict=True) for term in terms]
    tokens = Tokens.from_lists(pa.array(lists, pa.large_list(pa.large_string())))
    return replace(tokens, content=np.array(content, bool))


def tokenize(texts: pa.LargeStringArray, dictionary: tuple[str, ...], lowercase: bool) -> Tokens:
    """Tokenise valid UTF-8. A null text is an empty document."""
    documents = [list(korean.passages(text or "")) for text in texts.to_pylist()]
    numbers: defaultdict[tuple[str, str], int] = defaultdict(count().__next__)
    stream, passage_ends = array("q"), [0]
    for morphemes in korean.analyse((passage for passages in documents for passage in passages), dictionary):
        stream.extend(map(numbers.__getitem__, morphemes))
        passage_ends.append(len(stream))
    document_ends = np.array(passage_ends)[np.cumsum([0, *map(len, documents)])]
    tokens = _terms_by_morpheme(list(numbers), lowercase).take(np.array(stream, np.int64))
    return replace(tokens, offsets=tokens.offsets[document_ends])
