"""From UTF-8 bytes to token ids, with no Python object for a token.

Large arrays are allocated outside the kernels: NumPy asks for huge pages, and numba's page faults cost a third more.
"""

import numpy as np

from distmodels.kernels.bits import load_word, mix, prefetch
from distmodels.kernels.jit import inlined, kernel

SEPARATOR, LETTER, MARK, UNSPACED = 0, 1, 2, 3
N_CODE_POINTS = 0x110000
_BATCH = 256  # of strings that are looked up together
PADDING = 16  # spare bytes after the text, so that words can be loaded whole
_U = np.uint64


@inlined
def _decode(data: np.ndarray, at: int) -> tuple[int, int]:
    """The code point that starts at `at` in valid UTF-8, and its length in bytes."""
    lead = np.int64(data[at])
    if lead < 0x80:
        return int(lead), 1
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    point = lead & (0x7F >> length)
    for k in range(1, length):
        point = (point << 6) | (data[at + k] & 0x3F)
    return int(point), length


@kernel
def copy_text(source: np.ndarray, lowercase: bool, data: np.ndarray) -> bool:
    """Copy into `data`, which has PADDING more bytes, lowering A-Z if asked. Returns whether all is ASCII."""
    data[len(source) :] = 0
    shift, bits = np.uint8(32 if lowercase else 0), np.uint8(0)
    for at in range(len(source)):
        data[at] = source[at] + (shift if np.uint8(source[at] - 65) < 26 else np.uint8(0))
        bits = np.uint8(bits | source[at])
    return bool(bits < 0x80)


@kernel
def foreign_points(data: np.ndarray) -> np.ndarray:
    """The distinct code points beyond ASCII in padded text."""
    occurs = np.zeros(N_CODE_POINTS // 8, np.uint8)
    points = np.empty(min(len(data), N_CODE_POINTS), np.int32)
    n_points = 0
    for start in range(0, len(data) - PADDING, 8):
        if load_word(data, start) & _U(0x8080808080808080):
            for at in range(start, start + 8):
                if data[at] >= 0xC0:
                    point = _decode(data, at)[0]
                    if not occurs[point >> 3] & (1 << (point & 7)):
                        occurs[point >> 3] |= 1 << (point & 7)
                        points[n_points] = point
                        n_points += 1
    return points[:n_points]


@inlined
def _character_end(data: np.ndarray, at: int, end: int, classes: np.ndarray) -> int:
    """Where the character at `at` ends, its combining marks included."""
    at += _decode(data, at)[1]
    while at < end:
        point, length = _decode(data, at)
        if classes[point] != MARK:
            break
        at += length
    return at


@kernel
def _find_edges(data: np.ndarray, bounds: np.ndarray, classes: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Fill `edges` so that token i is data[edges[2i]:edges[2i + 1]]. Returns each document's offset in the tokens.

    Document d is data[bounds[d]:bounds[d + 1]], and classes[code point] is one of the four classes above.
    A token is a run of letters and their marks; a run of UNSPACED characters gives its overlapping pairs.
    """
    n_docs = len(bounds) - 1
    offsets = np.zeros(n_docs + 1, np.int64)
    n_edges = 0
    for doc in range(n_docs):
        at, end, inside = bounds[doc], bounds[doc + 1], 0
        while at < end:
            # The edge is always written and only sometimes kept: a branch here would mispredict once a word.
            edges[_U(n_edges)] = at
            byte = data[_U(at)]
            if byte < 0x80:
                kind, length = classes[byte], 1
            else:
                point, length = _decode(data, at)
                kind = classes[point]
                if kind == MARK:
                    kind = inside
                elif kind == UNSPACED:
                    n_edges += inside
                    first, second = at, _character_end(data, at, end, classes)
                    at, inside = second, 0
                    while at < end and classes[_decode(data, at)[0]] == UNSPACED:
                        following = _character_end(data, at, end, classes)
                        edges[n_edges], edges[n_edges + 1] = first, following
                        n_edges += 2
                        first, at = at, following
                    if at == second:
                        edges[n_edges], edges[n_edges + 1] = first, at
                        n_edges += 2
                    continue
            n_edges += kind ^ inside
            inside = kind
            at += length
        edges[n_edges] = end
        n_edges += inside
        offsets[doc + 1] = n_edges // 2
    return offsets


def find_tokens(data: np.ndarray, bounds: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edges and offsets that `_find_edges` describes."""
    edges = np.empty(len(data) + 2 * len(bounds), np.uint32)
    offsets = _find_edges(data, bounds, classes, edges)
    return edges[: 2 * offsets[-1]], offsets


@inlined
def _low_bytes(word: np.uint64, n_bytes: int) -> np.uint64:
    half = _U(4 * min(max(n_bytes, 0), 8))  # two shifts, as one of 64 bits is undefined
    return word & ~((~_U(0) << half) << half)


@inlined
def _hash(data: np.ndarray, start: int, length: int, seed: np.uint64) -> np.uint64:
    value = mix(_low_bytes(load_word(data, start), length) ^ seed) + _U(length)
    value = mix(value ^ _low_bytes(load_word(data, start + 8), length - 8))
    for done in range(16, length, 8):
        value = mix(value ^ _low_bytes(load_word(data, start + done), length - done))
    return value


@inlined
def _same_bytes(left: np.ndarray, i: int, right: np.ndarray, j: int, length: int) -> bool:
    differences = _low_bytes(load_word(left, i) ^ load_word(right, j), length)
    differences |= _low_bytes(load_word(left, i + 8) ^ load_word(right, j + 8), length - 8)
    for done in range(16, length, 8):
        differences |= _low_bytes(load_word(left, i + done) ^ load_word(right, j + done), length - done)
    return bool(differences == 0)


@kernel
def _intern_some(
    data: np.ndarray,
    edges: np.ndarray,
    ids: np.ndarray,
    done: int,
    slots: np.ndarray,
    spelling: np.ndarray,
    starts: np.ndarray,
    n_terms: int,
) -> tuple[int, int]:
    """Fill ids[done:] until the open-addressed table `slots` is a quarter full. Returns the new (done, n_terms)."""
    mask = _U(len(slots) - 1)
    homes = np.empty(_BATCH, np.uint64)
    while done < len(ids) and 4 * n_terms < len(slots):
        n_batch = min(len(homes), len(ids) - done)
        for k in range(n_batch):
            start = int(np.int64(edges[_U(2 * (done + k))]))
            homes[k] = _hash(data, start, edges[_U(2 * (done + k) + 1)] - start, _U(0)) & mask
            prefetch(slots, homes[k])
        for k in range(n_batch):
            start = int(np.int64(edges[_U(2 * done)]))
            length, slot = edges[_U(2 * done + 1)] - start, homes[k]
            while True:
                entry = slots[slot]  # the term's id plus one, or 0 for a free slot
                if entry == 0:
                    spelled = starts[n_terms]
                    for byte in range(length):
                        spelling[spelled + byte] = data[start + byte]
                    n_terms += 1
                    starts[n_terms], slots[slot] = spelled + length, n_terms
                    break
                spelled = starts[_U(entry - 1)]
                if starts[entry] - spelled == length and _same_bytes(data, start, spelling, spelled, length):
                    break
                slot = (slot + _U(1)) & mask
            ids[_U(done)] = slots[slot] - 1
            done += 1
    return done, n_terms


@kernel
def _grown_table(spelling: np.ndarray, starts: np.ndarray, n_terms: int, size: int) -> np.ndarray:
    slots = np.zeros(size, np.uint32)
    for term in range(n_terms):
        slot = _hash(spelling, starts[term], starts[term + 1] - starts[term], _U(0)) & _U(size - 1)
        while slots[slot]:
            slot = (slot + _U(1)) & _U(size - 1)
        slots[slot] = term + 1
    return slots


def intern_tokens(data: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Number the distinct tokens by first appearance. Returns ids, and term t as spelling[starts[t]:starts[t + 1]]."""
    ids = np.empty(len(edges) // 2, np.uint32)
    spelling = np.empty(2 * len(data), np.uint8)  # overlapping pairs hold each character twice
    starts = np.empty(len(ids) + 1, np.int64)
    starts[0] = done = n_terms = 0
    size = 2048 if len(ids) < 20_000 else 1 << 17
    while done < len(ids):
        slots = _grown_table(spelling, starts, n_terms, size)
        done, n_terms = _intern_some(data, edges, ids, done, slots, spelling, starts, n_terms)
        size *= 4
    return ids, spelling[: starts[n_terms]].copy(), starts[: n_terms + 1].copy()


def string_table(spelling: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The `slots` in which `find_strings` looks these distinct strings up."""
    n_terms = len(starts) - 1
    return _grown_table(spelling, starts, n_terms, 1 << (3 * n_terms).bit_length())


@kernel
def find_strings(
    data: np.ndarray, bounds: np.ndarray, spelling: np.ndarray, starts: np.ndarray, slots: np.ndarray
) -> np.ndarray:
    """Each string's number among the distinct ones in `spelling`, or their count if it is absent. Both are padded."""
    found, mask = np.full(len(bounds) - 1, len(starts) - 1, np.uint32), _U(len(slots) - 1)
    # A batch goes through each step together, so that its cache misses overlap.
    homes, entries = np.empty(_BATCH, np.uint64), np.empty(_BATCH, np.uint64)
    for first in range(_U(0), _U(len(found)), _U(_BATCH)):
        batch = range(min(_U(_BATCH), _U(len(found)) - first))
        for k in batch:
            start = bounds[first + k]
            homes[k] = _hash(data, start, bounds[first + k + _U(1)] - start, _U(0)) & mask
            prefetch(slots, homes[k])
        for k in batch:
            entries[k] = slots[homes[k]]
            prefetch(starts, entries[k])
        for k in batch:
            prefetch(spelling, starts[entries[k]] - 4)
        for k in batch:
            start, slot, entry = bounds[first + k], homes[k], entries[k]
            length = bounds[first + k + _U(1)] - start
            while entry:
                spelled = starts[entry - _U(1)]
                if starts[entry] - spelled == length and _same_bytes(data, start, spelling, spelled, length):
                    found[first + k] = entry - _U(1)
                    break
                slot = (slot + _U(1)) & mask
                entry = _U(slots[slot])
    return found


@kernel
def hash_strings(data: np.ndarray, bounds: np.ndarray, seed: int) -> np.ndarray:
    """A 64-bit hash of each data[bounds[i]:bounds[i + 1]]. `data` is padded. The same on every machine."""
    hashes = np.empty(len(bounds) - 1, np.uint64)
    for i in range(len(hashes)):
        hashes[i] = _hash(data, bounds[i], bounds[i + 1] - bounds[i], mix(seed))
    return hashes
