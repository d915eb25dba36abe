"""Collapsed Gibbs sampling for LDA (Griffiths and Steyvers 2004), each draw made across all topics at once.

Document d is terms[offsets[d]:offsets[d + 1]], and `assigned` holds each token's topic. `counts` is (n_terms, width),
the topics padded to LANES; `prior` is 0 in the padding.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from distmodels.kernels.bits import prefetch, uniform
from distmodels.kernels.jit import intrinsic, kernel
from distmodels.kernels.lanes import LANES, load, store, zeros_for

STREAMS = 8  # documents sampled in turn, since each draw in one must wait for the last
SPARE = 4  # `terms` runs on this far, for looking ahead
_F, _U = np.float32, np.uint64


@intrinsic
def _pick_lane(typing: Any, odds: Any, chance: Any) -> Any:
    """The lane at which the running sum of `odds` reaches chance * their total, and how far into it that falls."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def order(lanes: list[int]) -> Any:
            return ir.VectorType(ir.IntType(32), LANES)(lanes)

        def shifted(vector: Any, by: int) -> Any:
            return builder.shuffle_vector(vector, vector.type(None), order([LANES] * by + list(range(LANES - by))))

        sums = args[0]
        for power in range(LANES.bit_length() - 1):
            sums = builder.fadd(sums, shifted(sums, 1 << power))
        chances = builder.insert_element(sums.type(None), args[1], ir.IntType(32)(0))
        target = builder.fmul(
            builder.shuffle_vector(sums, sums, order([LANES - 1] * LANES)),
            builder.shuffle_vector(chances, chances, order([0] * LANES)),
        )
        is_passed = builder.bitcast(builder.fcmp_ordered("<", sums, target), ir.IntType(LANES))
        lane = builder.zext(builder.ctpop(is_passed), ir.IntType(64))
        rest = builder.extract_element(builder.fsub(target, shifted(sums, 1)), lane)
        return context.make_tuple(builder, signature.return_type, [lane, rest])

    return types.Tuple((types.int64, types.float32))(odds, types.float32), generate


@kernel
def spell_out(indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, offsets: np.ndarray, terms: Any) -> None:
    """Fill `offsets` and `terms` from CSR rows of whole counts. `terms` has room for SPARE more tokens."""
    token = offsets[0] = 0
    for doc in range(len(indptr) - 1):
        for cell in range(_U(indptr[doc]), _U(indptr[doc + 1])):
            term, count = indices[cell], int(values[cell])
            for copy in range(SPARE):  # writing too many is cheaper than a branch on the count
                terms[_U(token + copy)] = term
            for copy in range(SPARE, count):
                terms[_U(token + copy)] = term
            token += count
        offsets[doc + 1] = token


@kernel
def sweep(
    offsets: np.ndarray,
    terms: np.ndarray,
    assigned: np.ndarray,
    counts: np.ndarray,
    totals: np.ndarray,
    term_prior: float,
    prior: np.ndarray,
    is_first: bool,
    seed: int,
    usage: np.ndarray,
    work: np.ndarray,
) -> None:
    """Redraw `assigned` from P(topic) ∝ (term's count + term_prior) (document's count + prior) / topic's total.

    `counts` follows each draw, and each document's topic shares are added to `usage`. The topics' `totals` catch up
    between documents. On the first sweep tokens have no topic yet, and `counts` is a starting model that stays as it
    is. `work` is zeros, (4, STREAMS, width).
    """
    n_terms, width = counts.shape
    n_topics = np.count_nonzero(prior)
    mixtures, before, running, scales = work[0], work[1], work[2], work[3, 0]
    # A window on this is 1 in one lane. A whole vector is written, since loading one stalls on a narrower store.
    spike = np.zeros(2 * LANES, _F)
    spike[LANES] = 1
    smoothing, follow = _F(term_prior), _F(not is_first)
    tokens, ends, drawn = np.zeros(STREAMS, np.int64), np.zeros(STREAMS, np.int64), np.zeros(STREAMS, np.int64)
    doc, n_open = 0, 0
    while n_open or doc < len(offsets) - 1:
        while n_open < STREAMS and doc < len(offsets) - 1:
            tokens[n_open], ends[n_open] = offsets[doc], offsets[doc + 1]
            for topic in range(width):
                before[n_open, topic] = 0
            for place in range(_U(offsets[doc]), _U(offsets[doc + 1])):
                before[n_open, assigned[place]] += follow
            for lane in range(n_open * width, (n_open + 1) * width, LANES):
                store(mixtures, lane, load(before, lane))
            doc, n_open = doc + 1, n_open + 1
        for topic in range(width):
            scales[topic] = _F(1) / (_F(totals[topic]) + smoothing * _F(n_terms))
        n_draws = ends[0] - tokens[0]
        for stream in range(1, n_open):
            n_draws = min(n_draws, ends[stream] - tokens[stream])

        for draw in range(n_draws):
            for stream in range(n_open):
                token, own = _U(tokens[stream] + draw), stream * width
                row, old = np.int64(terms[token]) * width, np.int64(assigned[token])
                at, one = old & -LANES, load(spike, LANES - (old & (LANES - 1))) * follow
                store(mixtures, own + at, load(mixtures, own + at) - one)
                store(counts, row + at, load(counts, row + at) - one)
            for stream in range(n_open):
                token, own = _U(tokens[stream] + draw), stream * width
                row, ahead = np.int64(terms[token]) * width, np.int64(terms[token + _U(SPARE)]) * width
                odds = zeros_for(counts)
                for lane in range(0, width, LANES):
                    prefetch(counts, ahead + lane)
                    by_document = (load(mixtures, own + lane) + load(prior, lane)) * load(scales, lane)
                    odds += (load(counts, row + lane) + smoothing) * by_document
                    store(running, own + lane, odds)
            for stream in range(n_open):
                # First the lane, then which of the topics that share it.
                odds = load(running, (stream + 1) * width - LANES)
                column, rest = _pick_lane(odds, _F(1) - uniform(seed, tokens[stream] + draw))
                new, lane = column, column
                while lane < width - LANES:
                    new += LANES * (running[stream, _U(lane)] < rest)
                    lane += LANES
                drawn[stream] = min(new, n_topics - 1)  # rounding may point at the padding
            for stream in range(n_open):
                token, own, new = _U(tokens[stream] + draw), stream * width, drawn[stream]
                row = np.int64(terms[token]) * width
                at, one = new & -LANES, load(spike, LANES - (new & (LANES - 1)))
                store(mixtures, own + at, load(mixtures, own + at) + one)
                store(counts, row + at, load(counts, row + at) + one * follow)
                assigned[token] = new

        for stream in range(n_open - 1, -1, -1):
            tokens[stream] += n_draws
            if tokens[stream] == ends[stream]:
                n_open -= 1
                length = _F(1e-30)
                for topic in range(width):
                    length += mixtures[stream, topic]
                for topic in range(width):
                    totals[topic] += (mixtures[stream, topic] - before[stream, topic]) * follow
                    usage[topic] += mixtures[stream, topic] / length
                tokens[stream], ends[stream] = tokens[n_open], ends[n_open]
                for lane in range(0, width, LANES):
                    store(mixtures, stream * width + lane, load(mixtures, n_open * width + lane))
                    store(before, stream * width + lane, load(before, n_open * width + lane))


@kernel
def count_assigned(terms: np.ndarray, assigned: np.ndarray, counts: np.ndarray) -> None:
    """Add each token to `counts`, under its term and topic."""
    for token in range(len(assigned)):
        counts[terms[token], assigned[token]] += 1
