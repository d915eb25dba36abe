"""Korean morphemes, from Kiwi."""

import os
import re
import tempfile
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from importlib import metadata
from typing import Any

from distmodels.errors import UserError

ENDING_MARK = "-"  # as dictionaries write endings, which also keeps -다 apart from the adverb 다
_CONTENT_TAGS = ("NNG", "NNP", "VV", "VA", "XR", "SL", "SH", "SW", "USER")
# Particles, the copula, suffixes, and endings that only fit a word into its sentence.
_GRAMMAR_TAGS = ("J", "VCP", "XS", "ETM", "ETN", "Z")
_LONGEST_PASSAGE = 4000
_BEAM = 5.0  # Kiwi's 8 costs a third more time, and changes under one morpheme in 200
_JAMO_RUN = re.compile(r"([ㄱ-ㅣ])\1{2,}")
_TAGGED_ENTRY = re.compile(r"(.+?)[ ,;]+((?:NN|V|MA|X)[A-Z]{1,2}|N[PR]|MM|IC|S[LH])(?:[ ,;]+(-?[\d.]+))?")

_lock = threading.Lock()
_loaded: dict[tuple[str, ...], Any] = {}
_callers: set[int] = set()


def installed_version() -> str:
    try:
        return f"kiwi {metadata.version('kiwipiepy')}, model {metadata.version('kiwipiepy_model')}"
    except metadata.PackageNotFoundError:
        raise UserError(
            "Korean needs Kiwi, here and on every worker. Install it with `pip install 'distmodels[korean]'` "
            "(in a checkout, `uv sync --extra korean`), or use --language none for unanalysed words."
        ) from None


def dictionary_entry(line: str) -> str:
    """A line in Kiwi's form: word, tag and an optional score, with tabs between. A bare word is a proper noun."""
    line = line.replace('"', "").rstrip(",;")
    tagged = _TAGGED_ENTRY.fullmatch(line)
    cells = [cell.strip() for cell in (tagged.groups("") if tagged else line.split("\t")) if cell.strip()]
    return "\t".join(cells if len(cells) > 1 else [*cells, "NNP"])


def _add_entries(kiwi: Any, entries: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "dictionary")
        with open(path, "w", encoding="utf-8", newline="\n") as file:
            file.writelines(f"{entry}\n" for entry in entries)
        try:
            kiwi.load_user_dictionary(path)
        except Exception as error:  # Kiwi raises plain Exception for a malformed line
            raise UserError(
                f"Kiwi rejects text.user_dictionary ({error}). Each line is a word, then optionally a tag "
                "such as NNP and a score, parted by tabs."
            ) from None


def _kiwi(entries: tuple[str, ...]) -> Any:
    """One for the whole process, as it takes seconds to load and 600 MB to hold."""
    with _lock:
        if entries not in _loaded:
            installed_version()
            from kiwipiepy import Kiwi

            _loaded.clear()
            n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else -1
            # Names of several words are left to text.phrases: their dictionary doubles the time to load.
            kiwi = Kiwi(num_workers=n_cores, load_multi_dict=False)
            kiwi.global_config.cutoff_threshold = _BEAM
            if entries:
                _add_entries(kiwi, entries)
            kiwi.tokenize("")  # finishes loading
            _loaded[entries] = kiwi
        return _loaded[entries]


def passages(text: str) -> Iterator[str]:
    """A text in composed form, cut to bound Kiwi's time and memory: at a line, a sentence or a word if possible."""
    text, start = unicodedata.normalize("NFC", text), 0
    while len(text) - start > _LONGEST_PASSAGE:
        limit = start + _LONGEST_PASSAGE
        breaks = (text.rfind(mark, start + _LONGEST_PASSAGE // 2, limit) + 1 for mark in ("\n", ". ", " "))
        end = next(filter(None, breaks), limit)
        yield text[start:end]
        start = end
    yield text[start:]


def analyse(texts: Iterable[str], entries: tuple[str, ...]) -> Iterator[list[tuple[str, str]]]:
    """The (form, tag) of each morpheme of each passage.

    Kiwi holds the GIL on short texts, so worker threads would take turns. While several are here they
    feed Kiwi's own threads instead. A lone caller, such as a worker process, stays on its one core.
    """
    kiwi = _kiwi(entries)
    from kiwipiepy import Match

    # Addresses and hashtags are not matched, so that they become words as in any other language.
    options = {"match_options": Match.JOIN_NOUN_PREFIX, "normalize_coda": True, "compatible_jamo": True}
    remaining = iter(texts)
    _callers.add(threading.get_ident())
    try:
        for text in remaining:
            yield [token.form_tag for token in kiwi.tokenize(text, **options)]
            if len(_callers) > 1:
                for tokens in kiwi.tokenize(remaining, **options):
                    yield [token.form_tag for token in tokens]
    finally:
        _callers.discard(threading.get_ident())


def is_foreign(tag: str) -> bool:
    """Whether a morpheme is digits, punctuation or another script, for the language-neutral tokenizer to split."""
    return tag.startswith(("S", "W_", "UN"))


def term_of(form: str, tag: str) -> str | None:
    """Verbs and adjectives take their dictionary form, which keeps 먹다 (eat) apart from 먹 (ink)."""
    if tag.startswith(_GRAMMAR_TAGS):
        return None
    if tag.startswith("E"):
        return ENDING_MARK + form
    form = _JAMO_RUN.sub(r"\1\1", form)
    if is_foreign(tag):
        return form
    return "_".join(form.split()) + ("다" if tag.startswith("V") else "하다" if tag == "XR" else "")


def is_content(term: str, tag: str) -> bool:
    """Whether topic models see it. Laughter and tears (ㅋㅋ, ㅠㅠ) tell a classifier much, but are no topic."""
    return tag.startswith(_CONTENT_TAGS) and not "ㄱ" <= term[0] <= "ㅣ"
