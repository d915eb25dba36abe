"""Collapsed Gibbs sampling for LDA (Griffiths and Steyvers 2004), each draw made across all topics at once.

Documents are CSR rows (indptr, indices, float32 whole counts). `assigned` holds the topic of each of their tokens, cell
after cell. `counts` is (n_terms, width), the topics padded to LANES; `prior` is 0 in the padding.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from distmodels.kernels.bits import prefetch, uniform
from distmodels.kernels.jit import kernel
from distmodels.kernels.lanes import LANES, load, store, zeros_for

_LOOK_AHEAD = 6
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
def sweep(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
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
    is. `work` is zeros, (4, width).
    """
    n_terms, width = counts.shape
    n_topics = np.count_nonzero(prior)
    mixture, scales, running, before = work[0], work[1], work[2], work[3]
    # A window on this is 1 in one lane. A whole vector is written, since loading one stalls on a narrower store.
    spike = np.zeros(2 * LANES, _F)
    spike[LANES] = 1
    smoothing, follow, token = _F(term_prior), _F(not is_first), 0
    for doc in range(len(indptr) - 1):
        start, end, length = indptr[doc], indptr[doc + 1], 0
        for cell in range(_U(start), _U(end)):
            length += int(values[cell])
        for topic in range(width):
            before[topic] = 0
            scales[topic] = _F(1) / (_F(totals[topic]) + smoothing * _F(n_terms))
        for later in range(token, token + length):
            before[assigned[_U(later)]] += follow
        for topic in range(width):
            mixture[topic] = before[topic]
        for cell in range(start, end):
            row, ahead = np.int64(indices[_U(cell)]) * width, indices[_U(min(cell + _LOOK_AHEAD, len(indices) - 1))]
            for lane in range(0, width, LANES):
                prefetch(counts, np.int64(ahead) * width + lane)
            for _ in range(int(values[_U(cell)])):
                old = np.int64(assigned[_U(token)])
                at, one = old & -LANES, load(spike, LANES - (old & (LANES - 1))) * follow
                store(mixture, at, load(mixture, at) - one)
                store(counts, row + at, load(counts, row + at) - one)
                odds = zeros_for(counts)
                for lane in range(0, width, LANES):
                    by_document = (load(mixture, lane) + load(prior, lane)) * load(scales, lane)
                    odds += (load(counts, row + lane) + smoothing) * by_document
                    store(running, lane, odds)
                # First the lane, then which of the topics that share it.
                column, rest = _pick_lane(odds, _F(1) - uniform(seed, token))
                new = column
                for lane in range(0, width - LANES, LANES):
                    new += LANES * (running[_U(lane + column)] < rest)
                new = min(new, n_topics - 1)  # rounding may point at the padding
                at, one = new & -LANES, load(spike, LANES - (new & (LANES - 1)))
                store(mixture, at, load(mixture, at) + one)
                store(counts, row + at, load(counts, row + at) + one * follow)
                assigned[_U(token)] = new
                token += 1
        for topic in range(width):
            totals[topic] += (mixture[topic] - before[topic]) * follow
            usage[topic] += mixture[topic] / max(length, 1)


@kernel
def count_assigned(indices: np.ndarray, values: np.ndarray, assigned: np.ndarray, counts: np.ndarray) -> None:
    """Add each token to `counts`, under its term and topic."""
    token = 0
    for cell in range(len(indices)):
        for _ in range(int(values[cell])):
            counts[indices[cell], assigned[_U(token)]] += 1
            token += 1
