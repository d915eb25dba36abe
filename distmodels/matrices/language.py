"""Refusing a Korean corpus that was given no language, where the default would treat each inflected word as a term."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distmodels.errors import BadFileError, UserError
from distmodels.matrices.settings import MatrixSettings
from distmodels.storage.columns import TEXT_TYPE
from distmodels.storage.corpus import InputFile
from distmodels.storage.reading import plan_file, read_batches
from distmodels.storage.settings import InputSettings

_N_PLACES = 16
_ROWS_A_PLACE = 32
_CHARACTERS_A_ROW = 400
_WORD = re.compile(r"[^\W\d_]+")
_HANGUL_WORD = re.compile(r"[가-힣ㄱ-ㅣ\u1100-\u11ff][^\W\d_]*")


def _sample(file: InputFile, shares: np.ndarray, settings: InputSettings) -> list[pa.Array]:
    """A few texts from the row group at each of these shares of the file. Token lists need no tokenizer."""
    layout = plan_file(file, settings, max(1, file.size // _N_PLACES))
    samples = {}
    places = (shares * len(layout.spans)).astype(int).tolist() if layout.spans else []
    for place in set(places):
        span = layout.spans[place]
        batch_rows = span.batch_rows if settings.where else _ROWS_A_PLACE  # a filter may pass over many rows
        span = replace(span, row_groups=span.row_groups[:1], batch_rows=batch_rows)
        batch = next(read_batches(file, layout.columns, span), None)
        if batch is not None and batch.text.type == TEXT_TYPE:
            samples[place] = batch.text[:_ROWS_A_PLACE]
    return [samples[place] for place in places if place in samples]


def _hangul_share(files: Sequence[InputFile], settings: InputSettings, n_places: int) -> float:
    """Of the words in a few rows at evenly spaced places of the corpus."""
    sizes = np.array([file.size + 1 for file in files])
    ends = np.cumsum(sizes)
    places = (np.arange(n_places) + 0.5) * ends[-1] / n_places
    owners = np.searchsorted(ends, places, "right")
    shares = 1 - (ends[owners] - places) / sizes[owners]
    samples = [pa.array([], TEXT_TYPE)]
    for owner in set(owners):
        with suppress(BadFileError):  # the stage that reads it reports it, or is allowed to skip it
            samples += _sample(files[owner], shares[owners == owner], settings)
    text = " ".join(pc.utf8_slice_codeunits(pa.concat_arrays(samples).drop_null(), 0, _CHARACTERS_A_ROW).to_pylist())
    n_hangul = len(_HANGUL_WORD.findall(text))
    return n_hangul and n_hangul / len(_WORD.findall(text))


def check_language(files: Sequence[InputFile], settings: MatrixSettings) -> None:
    if settings.text.language or settings.text.tokenizer or not files:
        return
    # Most corpora show no Hangul at the first glance, and pay for no more.
    if _hangul_share(files, settings.input, 2) and (share := _hangul_share(files, settings.input, _N_PLACES)) > 0.5:
        raise UserError(
            f"The corpus is mostly Korean ({share:.0%} of the words sampled), and no language is given. "
            "Use --language ko for morphemes, or --language none to keep words as they are written."
        )
