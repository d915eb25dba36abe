"""Neighbouring words. Document d is words[offsets[d]:offsets[d + 1]], and the word `n_words` is in no phrase."""

import numpy as np

from distmodels.kernels.jit import kernel


@kernel
def neighbour_keys(words: np.ndarray, offsets: np.ndarray, n_words: int) -> np.ndarray:
    """first * n_words + second, for each two neighbours in a document."""
    keys = np.empty(len(words), np.int64)
    n_keys = 0
    for doc in range(len(offsets) - 1):
        for at in range(offsets[doc], offsets[doc + 1] - 1):
            first, second = np.int64(words[at]), np.int64(words[at + 1])
            keys[np.uint64(n_keys)] = first * n_words + second
            n_keys += int((first < n_words) & (second < n_words))
    return keys[:n_keys]


@kernel
def find_phrases(
    words: np.ndarray, offsets: np.ndarray, indptr: np.ndarray, seconds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where phrases start, and their numbers. They never overlap: the leftmost wins.

    Phrase k is the words (w, seconds[k]), where indptr[w] <= k < indptr[w + 1]; those seconds are sorted.
    """
    n_words = len(indptr) - 1
    starts, numbers = np.empty(len(words) // 2, np.int64), np.empty(len(words) // 2, np.int64)
    n_found = 0
    for doc in range(len(offsets) - 1):
        at = offsets[doc]
        while at < offsets[doc + 1] - 1:
            first, second = words[at], words[at + 1]
            if max(first, second) < n_words:
                low, high = indptr[first], indptr[first + 1]
                number = low + np.searchsorted(seconds[low:high], second)
                if number < high and seconds[number] == second:
                    starts[n_found], numbers[n_found] = at, number
                    n_found += 1
                    at += 1
            at += 1
    return starts[:n_found], numbers[:n_found]
