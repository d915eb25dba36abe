"""Word vectors and matrices in the formats of other programs."""

import re
from collections.abc import Iterator, Sequence
from typing import IO, TYPE_CHECKING, Any, Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distmodels.errors import UserError
from distmodels.matrices.settings import Weighting
from distmodels.storage.location import Location

if TYPE_CHECKING:
    from distmodels.api.run import Run
    from distmodels.models.base import WordModel

Format = Literal["word2vec", "word2vec-binary", "projector", "mtx", "npz"]
_BY_SUFFIX = {"txt": "word2vec", "vec": "word2vec", "bin": "word2vec-binary", "mtx": "mtx", "npz": "npz"}
# What some reader takes for the end of a word, and for the end of a line or cell.
_ENDS_A_WORD = re.compile(r"[\s\x00-\x1f\x7f-\x9f]|^$")
_ENDS_A_CELL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]|^\s*$")
_NUMBERS_A_BLOCK = 1 << 20


class Exported(NamedTuple):
    model: str
    files: list[str]
    respelled: dict[str, str]  # terms and ids that the format cannot hold, and what was written for them


def safe_labels(labels: Sequence[str], forbidden: re.Pattern[str]) -> tuple[list[str], dict[str, str]]:
    """With an underscore for whatever is forbidden, and more after it until no two different labels read alike."""
    taken, respelled = set(labels), {}
    for label in filter(forbidden.search, dict.fromkeys(labels)):
        spelling = forbidden.sub("_", label)
        while spelling in taken:
            spelling += "_"
        taken.add(spelling)
        respelled[label] = spelling
    return [respelled.get(label, label) for label in labels], respelled


def _number_lines(vectors: np.ndarray, separator: str) -> Iterator[str]:
    """Each number in the fewest digits that read back to the same float32."""
    dim = vectors.shape[1]
    step = max(1, _NUMBERS_A_BLOCK // dim)
    for start in range(0, len(vectors), step):
        flat = np.ascontiguousarray(vectors[start : start + step]).reshape(-1)
        digits = pa.Array.from_buffers(pa.float32(), len(flat), [None, pa.py_buffer(flat)]).cast(pa.string())
        lists = pa.FixedSizeListArray.from_arrays(digits, dim).cast(pa.list_(pa.string()))
        yield from pc.binary_join(lists, separator).to_pylist()


def _write_lines(file: IO[bytes], lines: Any) -> None:
    file.writelines(f"{line}\n".encode() for line in lines)


def _write_word2vec(model: "WordModel", target: Location, is_binary: bool) -> dict[str, str]:
    terms, respelled = safe_labels(model.terms, _ENDS_A_WORD)
    with target.writing() as file:
        _write_lines(file, [f"{len(terms)} {model.vectors.shape[1]}"])
        if is_binary:
            rows = zip(terms, model.vectors.astype("<f4", copy=False), strict=True)
            file.writelines(b"%b %b\n" % (term.encode(), vector.tobytes()) for term, vector in rows)
        else:
            _write_lines(file, map(" ".join, zip(terms, _number_lines(model.vectors, " "), strict=True)))
    return respelled


def _write_projector(model: "WordModel", vectors: Location, metadata: Location) -> dict[str, str]:
    terms, respelled = safe_labels(model.terms, _ENDS_A_CELL)
    with vectors.writing() as file:
        _write_lines(file, _number_lines(model.vectors, "\t"))
    with metadata.writing() as file:  # the projector wants no header above a single column
        _write_lines(file, terms)
    return respelled


def _write_matrix(labelled: Any, format: str, files: list[Location]) -> dict[str, str]:
    from scipy.io import mmwrite
    from scipy.sparse import save_npz

    with files[0].writing() as file:
        if format == "mtx":
            mmwrite(file, labelled.matrix, symmetry="general")
        else:
            save_npz(file, labelled.matrix, compressed=False)
    all_respelled: dict[str, str] = {}
    for target, labels in zip(files[1:], (labelled.rows, labelled.columns), strict=True):
        lines, respelled = safe_labels(list(map(str, labels)), _ENDS_A_CELL)
        all_respelled |= respelled
        with target.writing() as file:
            _write_lines(file, lines)
    return all_respelled


def _targets(destination: Location, format: str) -> list[Location]:
    if format == "projector":
        return [destination / "vectors.tsv", destination / "metadata.tsv"]
    if format in ("mtx", "npz"):
        return [destination, *(Location(f"{destination}.{side}.txt") for side in ("rows", "columns"))]
    return [destination]


def _check_free(run: "Run", files: list[Location], overwrite: bool) -> None:
    for file in files:
        if any(file.is_within(run.out / ours) for ours in ("versions", "current", "current.json", "ledger", "cache")):
            raise UserError(f"{file} is among the run's own files, which must not change. Choose another place.")
        if file.exists() and not overwrite:
            raise UserError(f"{file} exists. Choose another name, or replace it with --overwrite.")


def export(
    run: "Run", destination: Location, format: str | None, name: str | None, weighting: Weighting, overwrite: bool
) -> Exported:
    format = format or _BY_SUFFIX.get(destination.name.rpartition(".")[2].lower())
    if format is None or format not in get_args(Format):
        raise UserError(
            f"Choose a --format for {destination.name}: {', '.join(get_args(Format))}. "
            f"Or end its name with .{', .'.join(_BY_SUFFIX)}."
        )
    is_matrix = format in ("mtx", "npz")
    model = run.model_for("a matrix" if is_matrix else "word vectors", name)
    if weighting != "count" and model.name != "dtm":
        raise UserError(f"Only dtm takes a weighting. Leave it out for {model.name}.")
    if weighting not in get_args(Weighting):
        raise UserError(f'There is no weighting "{weighting}". Choose one of {", ".join(get_args(Weighting))}.')
    files = _targets(destination, format)
    destination.require_reachable()
    _check_free(run, files, overwrite)
    try:
        if is_matrix:
            respelled = _write_matrix(run.dtm(weighting) if model.name == "dtm" else model.matrix(), format, files)
        elif format == "projector":
            respelled = _write_projector(model, *files)
        else:
            respelled = _write_word2vec(model, destination, format == "word2vec-binary")
    except (IsADirectoryError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
        raise UserError(f"Cannot write {destination}: {error.strerror or error}. Choose another place.") from error
    return Exported(model.name, [file.url for file in files], respelled)
