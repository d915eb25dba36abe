"""The one rule for which documents models are scored on instead of trained on.

A document is held out when the hash of its tokens falls below a threshold, so copies of a text stay together and the
order of the corpus does not matter. The threshold only ever halves as the corpus grows. Hence what is held out now
was held out of every smaller version that held anything out, and between two halvings nothing is released.
"""

import numpy as np

LEAST_DOCS = 256  # a smaller corpus has nothing to spare
_MOST_HELD_OUT = 4096
_LEAST_HALVINGS = 5


def held_out_share(n_docs: int) -> float:
    """One document in 32, halved until at most about 4,096 are left."""
    if n_docs < LEAST_DOCS:
        return 0.0
    return 0.5 ** max(_LEAST_HALVINGS, ((int(n_docs) - 1) // _MOST_HELD_OUT).bit_length())


def is_held_out(hashes: np.ndarray, n_docs: int) -> np.ndarray:
    """For `Tokens.document_hashes()` of any part of a corpus that has `n_docs` training documents in all."""
    return hashes < np.uint64(int(held_out_share(n_docs) * 2**64))
