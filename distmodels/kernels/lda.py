"""LDA with a collapsed E-step: CVB0 inside a document (Asuncion et al. 2009), online across them (Foulds et al. 2013).

Documents are CSR rows (indptr, indices, float32 values). `counts` is (n_terms, width), the topics padded to LANES, and
P(term | topic) = (counts[term, topic] + smoothing) * scales[topic]. `prior` and `scales` are 0 in the padding.
"""

from typing import Any

import numpy as np

from distmodels.kernels.bits import prefetch
from distmodels.kernels.jit import inlined, intrinsic, kernel
from distmodels.kernels.lanes import LANES, add_scaled_row, load, store, total, zeros_for

GROUP = 4  # cells updated together, which hides the latency of their sums and divisions
_LOOK_AHEAD = 2 * GROUP
_LARGEST_WEIGHT = 1e15
_F, _U = np.float32, np.uint64
_TRACE = _F(1e-15)  # keeps a fading count from turning subnormal, which is slow


@intrinsic
def _larger(typing: Any, left: Any, right: Any) -> Any:
    """The greater of two values, lane by lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return left(left, right), generate


@inlined
def _cell(indices: np.ndarray, values: np.ndarray, cell: int, end: int, width: int) -> tuple[Any, Any]:
    """Where the cell's term starts in `counts`, and its value. Past the document's end, the value is 0."""
    held = _U(min(cell, end - 1))
    return np.int64(indices[held]) * width, values[held] * _F(cell < end)


@kernel
def _settle(
    indices: np.ndarray,
    values: np.ndarray,
    start: int,
    end: int,
    counts: np.ndarray,
    smoothing: Any,
    scales: np.ndarray,
    prior: np.ndarray,
    max_rounds: int,
    tolerance: float,
    mixture: np.ndarray,
    work: np.ndarray,
) -> None:
    """Share one document's tokens among the topics. Overwrites `mixture` with the prior plus the topics' tokens.

    Row i of `work` ends as the topics of one token of cell i: P(term | topic) times the mixture without that token.
    A value below 1 is one light token. The last GROUP + 1 rows are scratch.
    """
    width = counts.shape[1]
    odds, before = (len(work) - GROUP - 1) * width, len(work) - 1
    for topic in range(width):
        mixture[topic] = work[before, topic] = prior[topic]
    for number in range(max_rounds):
        for cell in range(start, end, GROUP):
            row0, value0 = _cell(indices, values, cell, end, width)
            row1, value1 = _cell(indices, values, cell + 1, end, width)
            row2, value2 = _cell(indices, values, cell + 2, end, width)
            row3, value3 = _cell(indices, values, cell + 3, end, width)
            own0 = (cell - start) * width
            own1, own2, own3 = own0 + width, own0 + 2 * width, own0 + 3 * width
            if number == 0:
                for ahead in range(cell + _LOOK_AHEAD, cell + _LOOK_AHEAD + GROUP):
                    row = np.int64(indices[_U(min(ahead, len(indices) - 1))]) * width
                    for lane in range(0, width, LANES):
                        prefetch(counts, row + lane)
                for lane in range(0, GROUP * width, LANES):
                    store(work, own0 + lane, zeros_for(work))
            sum0 = sum1 = sum2 = sum3 = zeros_for(work)
            for lane in range(0, width, LANES):
                # Rounding in a long document could take the mixture below the prior, and the odds below 0.
                mixed, least, scale = load(mixture, lane), load(prior, lane), load(scales, lane)
                p0 = (load(counts, row0 + lane) + smoothing) * scale * _larger(mixed - load(work, own0 + lane), least)
                p1 = (load(counts, row1 + lane) + smoothing) * scale * _larger(mixed - load(work, own1 + lane), least)
                p2 = (load(counts, row2 + lane) + smoothing) * scale * _larger(mixed - load(work, own2 + lane), least)
                p3 = (load(counts, row3 + lane) + smoothing) * scale * _larger(mixed - load(work, own3 + lane), least)
                sum0, sum1, sum2, sum3 = sum0 + p0, sum1 + p1, sum2 + p2, sum3 + p3
                at = odds + GROUP * lane
                store(work, at, p0)
                store(work, at + LANES, p1)
                store(work, at + 2 * LANES, p2)
                store(work, at + 3 * LANES, p3)
            unit0, unit1 = min(value0, _F(1)) / total(sum0), min(value1, _F(1)) / total(sum1)
            unit2, unit3 = min(value2, _F(1)) / total(sum2), min(value3, _F(1)) / total(sum3)
            n0, n1, n2, n3 = max(value0, _F(1)), max(value1, _F(1)), max(value2, _F(1)), max(value3, _F(1))
            for lane in range(0, width, LANES):
                at = odds + GROUP * lane
                p0, p1 = load(work, at) * unit0, load(work, at + LANES) * unit1
                p2, p3 = load(work, at + 2 * LANES) * unit2, load(work, at + 3 * LANES) * unit3
                change01 = (p0 - load(work, own0 + lane)) * n0 + (p1 - load(work, own1 + lane)) * n1
                change23 = (p2 - load(work, own2 + lane)) * n2 + (p3 - load(work, own3 + lane)) * n3
                store(mixture, lane, load(mixture, lane) + (change01 + change23))
                store(work, own0 + lane, p0)
                store(work, own1 + lane, p1)
                store(work, own2 + lane, p2)
                store(work, own3 + lane, p3)
        moved = length = zeros_for(work)
        for lane in range(0, width, LANES):
            mixed, earlier = _larger(load(mixture, lane), load(prior, lane)), load(work, before * width + lane)
            moved += _larger(mixed - earlier, earlier - mixed)
            length += mixed - load(prior, lane)
            store(mixture, lane, mixed)
            store(work, before * width + lane, mixed)
        if total(moved) <= tolerance * total(length):
            break


@kernel
def infer_mixtures(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
    smoothing: float,
    scales: np.ndarray,
    prior: np.ndarray,
    max_rounds: int,
    tolerance: float,
    mixtures: np.ndarray,
    work: np.ndarray,
) -> None:
    """Overwrite each row of `mixtures` with the prior plus its document's expected tokens in each topic."""
    for doc in range(len(indptr) - 1):
        start, end, mixture = indptr[doc], indptr[doc + 1], mixtures[doc]
        _settle(indices, values, start, end, counts, _F(smoothing), scales, prior, max_rounds, tolerance, mixture, work)


@kernel
def learn_online(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
    totals: np.ndarray,
    term_prior: float,
    prior: np.ndarray,
    max_rounds: int,
    tolerance: float,
    horizon: float,
    n_passes: int,
    usage: np.ndarray,
    work: np.ndarray,
) -> None:
    """Update `counts` and its float64 column `totals` after each document, and add its topic shares to `usage`.

    Earlier tokens fade by a factor e in `horizon` tokens. So that a document touches only its own rows, new tokens
    weigh ever more instead: the counts end on a larger scale, and the smoothing grows with them from `term_prior`.
    """
    n_terms, width = counts.shape
    mixture, scales = np.empty(width, _F), np.empty(width, _F)
    mass = first_mass = totals.sum()
    for visit in range(n_passes * (len(indptr) - 1)):
        doc = visit % (len(indptr) - 1)
        start, end = indptr[doc], indptr[doc + 1]
        smoothing = _F(term_prior * mass / first_mass)
        for topic in range(width):
            scales[topic] = _F(prior[topic] > 0) / (_F(totals[topic]) + smoothing * _F(n_terms))
        _settle(indices, values, start, end, counts, smoothing, scales, prior, max_rounds, tolerance, mixture, work)
        weight, length = mass / horizon, 0.0
        for cell in range(_U(start), _U(end)):
            length += values[cell]
            n_copies: Any = max(values[cell], _F(1)) * _F(weight)
            add_scaled_row(counts, indices[cell], n_copies, work, np.int64(cell) - start)
        for topic in range(width):
            totals[topic] += weight * (mixture[topic] - prior[topic])
            usage[topic] += (mixture[topic] - prior[topic]) / (length + 1e-30)
        mass += weight * length
        if mass > _LARGEST_WEIGHT * first_mass:
            shrink = first_mass / mass
            for term in range(n_terms):
                for topic in range(width):
                    counts[term, topic] = counts[term, topic] * _F(shrink) + _TRACE
            for topic in range(width):
                totals[topic] *= shrink
            mass = first_mass


@kernel
def score_mixtures(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
    smoothing: float,
    scales: np.ndarray,
    prior: np.ndarray,
    mixtures: np.ndarray,
) -> tuple[float, float, float, float]:
    """How well each row of `mixtures` (prior included, of any sum) predicts its document.

    Returns the log likelihood, the tokens, those of them that the prior turned out to explain, and those that its
    share of the mixtures promised it would.
    """
    width = counts.shape[1]
    log_likelihood = n_tokens = explained = promised = 0.0
    concentration = prior.sum()
    for doc in range(len(indptr) - 1):
        mass = mixtures[doc].sum()
        for cell in range(_U(indptr[doc]), _U(indptr[doc + 1])):
            by_mixture = by_prior = zeros_for(counts)
            for lane in range(0, width, LANES):
                chance = (load(counts, np.int64(indices[cell]) * width + lane) + _F(smoothing)) * load(scales, lane)
                by_mixture += chance * load(mixtures, doc * width + lane)
                by_prior += chance * load(prior, lane)
            log_likelihood += values[cell] * np.log(total(by_mixture) / mass)
            n_tokens += values[cell]
            explained += values[cell] * total(by_prior) / total(by_mixture)
            promised += values[cell] * concentration / mass
    return log_likelihood, n_tokens, explained, promised


@kernel
def add_counts(target: np.ndarray, scale: float, source: np.ndarray) -> None:
    """target += scale * source, with no temporary."""
    factor: Any = _F(scale)
    for term in range(len(target)):
        add_scaled_row(target, term, factor, source, term)


@kernel
def match_term_counts(counts: np.ndarray, term_counts: np.ndarray, is_topic: np.ndarray) -> np.ndarray:
    """Scale each row to sum to its term's count; a row of zeros is spread evenly. Returns the column totals."""
    width = counts.shape[1]
    totals = np.zeros(width)
    for term in range(len(counts)):
        row = zeros_for(counts)
        for lane in range(0, width, LANES):
            row += (load(counts, term * width + lane) + _TRACE) * load(is_topic, lane)
        scale = _F(term_counts[term]) / total(row)
        for lane in range(0, width, LANES):
            at = term * width + lane
            store(counts, at, (load(counts, at) + _TRACE) * scale * load(is_topic, lane))
        for topic in range(width):
            totals[topic] += counts[term, topic]
    return totals
