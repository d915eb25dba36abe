"""Negative sampling. All randomness is drawn first, so that training is plain arithmetic that can look ahead.

A window's context words are scored against one block of targets: its centre, and negatives that they share
(Ji et al. 2016). That makes each step three small matrix products, which run in registers.
"""

from typing import Any

import numpy as np
from llvmlite import ir

from distmodels.kernels.bits import mix, prefetch, uniform
from distmodels.kernels.functions import exp, log
from distmodels.kernels.jit import inlined, intrinsic, kernel
from distmodels.kernels.lanes import LANES, aligned_zeros, load, store, zeros_for

TARGETS = 6  # the centre and five negatives
_SLOTS = LANES // 2  # a context's scores, padded
_LOSS_EVERY = 32
_LOOK_AHEAD = 2
_USES, _REUSE_GAP = 4, 32


@kernel
def alias_table(chances: np.ndarray) -> np.ndarray:
    """Walker's table for chances that sum to 1. Row i is (a 32-bit threshold for keeping i, the alternative)."""
    n_terms = len(chances)
    heights = chances * n_terms
    table = np.empty((n_terms, 2), np.uint32)
    for term in range(n_terms):
        table[term, 0], table[term, 1] = 0, term
    donor = 0
    for first in range(n_terms):
        term = first
        while term <= first and heights[term] < 1 and table[term, 1] == term:
            while donor < n_terms and heights[donor] < 1:
                donor += 1
            if donor == n_terms:  # what is missing is rounding error
                return table
            table[term, 0], table[term, 1] = heights[term] * 2.0**32, donor
            heights[donor] -= 1 - heights[term]
            term = donor
    return table


@kernel
def subsample(
    stream: np.ndarray, runs: np.ndarray, keep: np.ndarray, window: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The words kept of each run stream[runs[k, 0]:runs[k, 1]], and for each its window as (first, past the last).

    A word is kept with chance keep[word]. A window reaches 1 to `window` kept words each way, within its run.
    """
    n_tokens = 0
    for run in range(len(runs)):
        n_tokens += runs[run, 1] - runs[run, 0]
    words = np.empty(n_tokens, np.uint32)
    windows = np.empty((n_tokens, 2), np.int32)
    n_words = n_draws = 0
    for run in range(len(runs)):
        first = n_words
        for word in stream[runs[run, 0] : runs[run, 1]]:
            words[np.uint64(n_words)] = word
            n_words += uniform(seed, n_draws) < keep[word]
            n_draws += 1
        if n_words == first + 1:
            n_words = first
        for centre in range(first, n_words):
            reach = 1 + int(uniform(seed, n_tokens + centre) * window)
            windows[centre, 0], windows[centre, 1] = max(first, centre - reach), min(n_words, centre + reach + 1)
    return words[:n_words], windows[:n_words]


@kernel
def draw_targets(words: np.ndarray, table: np.ndarray, seed: int) -> np.ndarray:
    """(n_words, TARGETS): each word, then negatives from an `alias_table`.

    Fetching a negative's vector costs more than using it. So it serves a few windows that are too far apart to
    share words, while it is still in the processor's cache.
    """
    targets = np.empty((len(words), TARGETS), np.uint32)
    for centre in range(len(words)):
        targets[centre, 0] = words[centre]
        if centre % (_USES * _REUSE_GAP) >= _REUSE_GAP:
            for k in range(1, TARGETS):
                targets[centre, k] = targets[centre - _REUSE_GAP, k]
            continue
        for k in range(1, TARGETS):
            bits = mix(mix(seed) + np.uint64(centre * TARGETS + k))
            term = ((bits >> np.uint64(32)) * np.uint64(len(table))) >> np.uint64(32)
            is_kept = np.uint32(bits) < table[term, 0]
            other = table[term, 1]
            targets[centre, k] = np.uint32(term) if is_kept else other
    return targets


@kernel
def renumber(terms: np.ndarray, n_terms: int) -> tuple[np.ndarray, np.ndarray]:
    """Overwrite each term with its rank among those present. Returns those terms, and how often each occurs."""
    tally = np.zeros(n_terms, np.uint32)
    for term in terms:
        tally[term] += 1
    present, counts = np.empty(n_terms, np.int64), np.empty(n_terms, np.float32)
    n_present = 0
    for term in range(n_terms):
        present[n_present], counts[n_present] = term, tally[term]
        is_present = tally[term] > 0
        tally[term] = n_present
        n_present += is_present
    for at in range(len(terms)):
        terms[at] = tally[terms[at]]
    return present[:n_present], counts[:n_present]


@intrinsic
def _fold(typing: Any, left: Any, right: Any) -> Any:
    """The sums of neighbouring lanes: those of `left`, then those of `right`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        picks = ir.VectorType(ir.IntType(32), LANES)
        return builder.fadd(*(builder.shuffle_vector(*args, picks(list(range(k, 2 * LANES, 2)))) for k in (0, 1)))

    return left(left, right), generate


@inlined
def _sigmoid(x: Any) -> Any:
    """Of lanes, to 1e-6 for |x| < 100: e**-x is the series of e**(-x / 64), which is positive, to the 64th power."""
    r = x * (-1 / 64)
    power = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24))))
    for _ in range(6):
        power = power * power
    return 1 / (1 + power)


@inlined
def _step(
    rows: np.ndarray,
    contexts: np.ndarray,
    n_contexts: int,
    columns: np.ndarray,
    targets: np.ndarray,
    centre: int,
    rate: float,
    work: np.ndarray,
) -> None:
    """One gradient step on rows[contexts] against columns[targets[centre]]. `contexts` holds flat indices.

    work[0] is 1 at each context's first slot. work[1] receives the scores, and work[2] the errors times the rate.
    """
    width, scores, errors = rows.shape[1], work.shape[1], 2 * work.shape[1]
    a, b, c = targets[centre, 0] * width, targets[centre, 1] * width, targets[centre, 2] * width
    d, e, f = targets[centre, 3] * width, targets[centre, 4] * width, targets[centre, 5] * width
    zero = zeros_for(rows)
    for pair in range(0, n_contexts, 2):
        first, second = contexts[np.uint64(pair)], contexts[np.uint64(min(pair + 1, n_contexts - 1))]
        xa = xb = xc = xd = xe = xf = ya = yb = yc = yd = ye = yf = zero
        for lane in range(0, width, LANES):
            x, y = load(rows, first + lane), load(rows, second + lane)
            ta, tb, tc = load(columns, a + lane), load(columns, b + lane), load(columns, c + lane)
            td, te, tf = load(columns, d + lane), load(columns, e + lane), load(columns, f + lane)
            xa, xb, xc, xd, xe, xf = xa + x * ta, xb + x * tb, xc + x * tc, xd + x * td, xe + x * te, xf + x * tf
            ya, yb, yc, yd, ye, yf = ya + y * ta, yb + y * tb, yc + y * tc, yd + y * td, ye + y * te, yf + y * tf
        x = _fold(_fold(_fold(xa, xb), _fold(xc, xd)), _fold(_fold(xe, xf), zero))
        y = _fold(_fold(_fold(ya, yb), _fold(yc, yd)), _fold(_fold(ye, yf), zero))
        store(work, scores + pair * _SLOTS, _fold(x, y))
    for slot in range(0, n_contexts * _SLOTS, LANES):
        store(work, errors + slot, rate * (load(work, 0) - _sigmoid(load(work, scores + slot))))
    for k in range(1, TARGETS):
        if targets[centre, k] == targets[centre, 0]:  # the centre is no negative for itself
            for context in range(n_contexts):
                work[2, context * _SLOTS + k] = 0
    for lane in range(0, width, LANES):
        ta, tb, tc = load(columns, a + lane), load(columns, b + lane), load(columns, c + lane)
        td, te, tf = load(columns, d + lane), load(columns, e + lane), load(columns, f + lane)
        xa = xb = xc = xd = xe = xf = zero
        for context in range(n_contexts):
            at, slot = contexts[np.uint64(context)] + lane, context * _SLOTS
            ea, eb, ec = work[2, np.uint64(slot)], work[2, np.uint64(slot + 1)], work[2, np.uint64(slot + 2)]
            ed, ee, ef = work[2, np.uint64(slot + 3)], work[2, np.uint64(slot + 4)], work[2, np.uint64(slot + 5)]
            x = load(rows, at)
            xa, xb, xc, xd, xe, xf = xa + ea * x, xb + eb * x, xc + ec * x, xd + ed * x, xe + ee * x, xf + ef * x
            store(rows, at, x + ea * ta + eb * tb + ec * tc + ed * td + ee * te + ef * tf)
        for at, change in ((a, xa), (b, xb), (c, xc), (d, xd), (e, xe), (f, xf)):
            store(columns, at + lane, load(columns, at + lane) + change)


@inlined
def _add_loss(scores: np.ndarray, n_contexts: int, targets: np.ndarray, sums: np.ndarray) -> None:
    for context in range(n_contexts):
        sums[0] += log(1 + exp(-scores[context * _SLOTS]))
        for k in range(1, TARGETS):
            if targets[k] != targets[0]:
                sums[0] += log(1 + exp(scores[context * _SLOTS + k]))
    sums[1] += n_contexts


def workspace(window: int, width: int) -> np.ndarray:
    """Rows for `_step`, then room for a copy of a CBOW mean. It is made here to start on a cache line."""
    work = aligned_zeros((3 + -(-width // (window * LANES)), window * LANES))
    work[0, ::_SLOTS] = 1
    return work


@kernel
def train_windows(
    rows: np.ndarray,
    columns: np.ndarray,
    words: np.ndarray,
    windows: np.ndarray,
    targets: np.ndarray,
    rates: tuple[float, float],
    is_cbow: bool,
    work: np.ndarray,
) -> np.ndarray:
    """Overwrite `rows` and `columns` with a step for each window, at a rate that goes from rates[0] to rates[1].

    A context vector x costs softplus(-x · centre) + Σ softplus(x · negative). In skip-gram x is each context word's
    row. In CBOW it is their mean, made in the spare last row, and each of them moves by the mean's whole step.
    `words` are rows and `targets` columns. `work` is from `workspace`. Returns a sample's loss, and its number of x.
    """
    width, spare = rows.shape[1], len(rows) - 1
    contexts, mean = np.empty(work.shape[1] // _SLOTS, np.int64), np.full(1, spare * width)
    loss = np.zeros(2)
    for centre in range(len(words)):
        ahead = min(centre + _LOOK_AHEAD, len(words) - 1)
        entering = words[min(centre + len(contexts) // 2 + _LOOK_AHEAD, len(words) - 1)] * width
        for lane in range(0, width, LANES):
            prefetch(rows, entering + lane)
            for k in range(TARGETS):
                prefetch(columns, targets[ahead, k] * width + lane)
        first, n_contexts = windows[centre, 0], windows[centre, 1] - windows[centre, 0] - 1
        n_repeats = 0
        for k in range(n_contexts):
            word = words[np.uint64(first + k + (first + k >= centre))]
            contexts[k] = word * width
            n_repeats += word == words[centre]
        # A window's steps are taken at once, so those of a very wide one, or of "ha ha ha ...", would overshoot.
        rate = min(rates[0] + (rates[1] - rates[0]) * centre / len(words), 1 / n_contexts) / max(1, n_repeats)
        if is_cbow:
            for lane in range(0, width, LANES):
                summed = zeros_for(rows)
                for k in range(n_contexts):
                    summed += load(rows, contexts[k] + lane)
                store(rows, mean[0] + lane, summed * (1 / n_contexts))
                store(work, 3 * work.shape[1] + lane, summed * (1 / n_contexts))
        n_scored = 1 if is_cbow else n_contexts
        _step(rows, mean if is_cbow else contexts, n_scored, columns, targets, centre, rate, work)
        if is_cbow:
            for lane in range(0, width, LANES):
                change = load(rows, mean[0] + lane) - load(work, 3 * work.shape[1] + lane)
                for k in range(n_contexts):
                    store(rows, contexts[k] + lane, load(rows, contexts[k] + lane) + change)
        if centre % _LOSS_EVERY == 0:
            _add_loss(work[1], n_scored, targets[centre], loss)
    return loss


@kernel
def subtract_rows(trained: np.ndarray, before: np.ndarray, terms: np.ndarray) -> None:
    """trained[:len(terms)] -= before[terms], without NumPy's copy."""
    for row, term in enumerate(terms):
        for at in range(before.shape[1]):
            trained[row, at] -= before[term, at]


@kernel
def add_to_rows(totals: np.ndarray, terms: np.ndarray, changes: np.ndarray) -> None:
    """totals[terms] += changes, likewise."""
    for row, term in enumerate(terms):
        for at in range(totals.shape[1]):
            totals[term, at] += changes[row, at]
