"""How large the SVD's basis grows."""

from distmodels.kernels.sparse import BLOCK


def basis_blocks(rank: int) -> tuple[int, int]:
    """How many blocks the basis may hold, and how many of them a restart keeps."""
    kept = -(-3 * rank // 2 // BLOCK) + 1
    return max(3 * kept, 2 * rank // BLOCK + 2) + 2, kept


def memory_needed(n_columns: int, rank: int) -> int:
    most, kept = basis_blocks(rank)
    return 4 * n_columns * min((most + kept + 12) * BLOCK, 8 * n_columns)
