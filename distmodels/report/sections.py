"""The numbers behind the report's charts. Each is capped, whatever the size of the corpus or the model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from distmodels.matrices.vocabulary import Vocabulary
from distmodels.models.base import WORD_MODELS, WordModel
from distmodels.printable import plain
from distmodels.storage.tables import read_table, stream_batches, vector_matrix

_N_CONCEPTS = 10
_N_POINTS = 300  # on a curve
_N_WORDS, _N_NEIGHBOURS = 2000, 10
_WORDS_AT_ONCE = 100  # their cosines stay in the cache
_N_CLASSES = 40


def shown(value: Any, length: int = 40) -> str:
    text = str(value)
    return plain(text if len(text) <= length else f"{text[: length - 1]}…")


def rounded(values: Any) -> list[Any]:
    """To the digits that a float32 has."""
    return [float(f"{value:.7g}") for value in np.asarray(values).tolist()]


def spread(n_items: int, n: int) -> list[int]:
    """At most `n` places, evenly from the first to the last."""
    return np.linspace(0, n_items - 1, min(n, n_items)).round().astype(int).tolist()


def principal_plane(points: np.ndarray) -> np.ndarray:
    """(n, 2): the points on their first two principal components, found from the smaller of the two Gram matrices."""
    centred = points - points.mean(axis=0)
    is_wide = centred.shape[1] > len(centred)
    values, axes = np.linalg.eigh((centred @ centred.T if is_wide else centred.T @ centred).astype(np.float64))
    plane = (axes * np.sqrt(values.clip(0)) if is_wide else centred @ axes[:, -2:])[:, :-3:-1]
    return np.pad(plane, ((0, 0), (0, 2 - plane.shape[1])))


def frequencies(vocabulary: Vocabulary) -> dict[str, Any]:
    ranks = np.unique(np.geomspace(1, len(vocabulary), _N_POINTS).round().astype(int))
    terms = [shown(vocabulary.terms[rank - 1].as_py()) for rank in ranks.tolist()]
    return {"ranks": ranks.tolist(), "counts": vocabulary.counts[ranks - 1].tolist(), "terms": terms}


def spectrum(lsa: Any) -> dict[str, Any]:
    return {"values": rounded(lsa.singular_values), "explained": rounded(np.cumsum(lsa.explained_variance_ratio))}


def first_concepts(lsa: Any) -> list[dict[str, Any]]:
    return read_table(lsa.folder / "components.parquet")[:_N_CONCEPTS].to_pylist()


def _commonest(model: WordModel) -> WordModel:
    """The model cut to its first words, without reading the others' vectors."""
    vectors = vector_matrix(next(stream_batches(model.folder / "words.parquet", ["vector"], _N_WORDS))["vector"])
    return replace(model, state={"positions": model.state["positions"][: len(vectors)], "vectors": vectors})


def _neighbours(unit: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows nearest to each of these, and their cosines."""
    cosines, each, nearest, closeness = unit[words] @ unit.T, np.arange(len(words)), [], []
    cosines[each, words] = -np.inf
    for _ in range(min(_N_NEIGHBOURS, len(unit) - 1)):  # ten passes of argmax take less than one of argpartition
        nearest.append(cosines.argmax(axis=1))
        closeness.append(cosines[each, nearest[-1]])
        cosines[each, nearest[-1]] = -np.inf
    return np.transpose(nearest), np.transpose(closeness)


def _word_map(model: WordModel) -> dict[str, Any]:
    """The words, with their neighbours among each other. The browser lays them out, from `x` and `y`."""
    unit, everyone = model.unit_vectors, np.arange(len(model.vectors))
    found = [_neighbours(unit, words) for words in np.split(everyone, everyone[_WORDS_AT_ONCE::_WORDS_AT_ONCE])]
    nearest, closeness = map(np.concatenate, zip(*found, strict=True))
    x, y = principal_plane(unit[:, :512]).T.round(3).tolist()
    return {
        "model": model.name,
        "terms": [shown(term) for term in model.terms],
        "first": model.telling_rows(1)[0],
        "label_order": np.argsort(np.log(everyone + 100) / 3 - model.tellingness(_N_WORDS), kind="stable").tolist(),
        "x": x,
        "y": y,
        "neighbours": nearest.tolist(),
        "cosines": closeness.astype(float).round(2).tolist(),
    }


def word_maps(models: Mapping[str, Any]) -> list[dict[str, Any]]:
    mapped = (_commonest(models[name]) for name in WORD_MODELS if name in models)
    return [_word_map(model) for model in mapped if len(model.vectors) > 1]


def largest_classes(bayes: Any) -> list[dict[str, Any]]:
    classes = bayes.classes(8)
    return [classes[number] for number in _largest(bayes)]


def _largest(bayes: Any) -> list[int]:
    return sorted(np.argsort(-bayes.state["doc_counts"], kind="stable")[:_N_CLASSES].tolist())


def confusion(bayes: Any) -> dict[str, Any] | None:
    if "confusion" not in bayes.info:
        return None
    kept, labels, counts = (
        _largest(bayes),
        bayes.info["confusion"]["labels"],
        np.array(bayes.info["confusion"]["counts"]),
    )
    return {
        "labels": [shown(labels[number]) for number in kept],
        "counts": counts[np.ix_(kept, kept)].tolist(),
        "totals": counts[kept].sum(axis=1).tolist(),
    }


def _curve(name: str, rows: list[dict[str, float]], unit: str, measure: str) -> dict[str, Any]:
    x, y = (rounded([rows[at][key] for at in spread(len(rows), _N_POINTS)]) for key in (unit, measure))
    return {"model": name, "unit": unit, "measure": measure, "x": x, "y": y}


def curves(models: Mapping[str, Any]) -> list[dict[str, Any]]:
    """For each model that was measured as it trained, its loss or what stands for it; and LDA's by number of topics."""
    found = []
    for name, model in models.items():
        for measure in ("perplexity", "loss", "residual"):
            if rows := [row for row in model.history if row.get(measure) is not None]:
                found.append(_curve(name, rows, "step", measure))
                break
        if len(model.info.get("curve", ())) > 1:
            found.append(_curve(name, model.info["curve"], "topics", "perplexity"))
    return found
