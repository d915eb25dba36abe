"""The SVD's dense kernels, in the form for each size of register, whatever processor runs the test."""

import os
import subprocess
import sys

import numpy as np

# A process each, as a kernel keeps the span that it was compiled with.
MULTIPLY = """
import sys
import numpy as np
from distmodels.kernels import tall

tall._SPAN = int(sys.argv[1])
block, basis, factors = np.load(sys.argv[2]).values()
components = tall.transposed_product(basis, block)
tall.subtract_product(block, basis, factors)
np.savez(sys.argv[3], components, block)
"""


def test_both_forms_agree_with_numpy_and_with_each_other_to_the_bit(tmp_path):
    random = np.random.default_rng(0)
    block, basis, factors = (random.standard_normal(shape, np.float32) for shape in ((301, 32), (301, 64), (64, 32)))
    np.savez(tmp_path / "given.npz", block, basis, factors)
    results = []
    for span in ("16", "32"):
        command = [sys.executable, "-c", MULTIPLY, span, tmp_path / "given.npz", tmp_path / f"{span}.npz"]
        subprocess.run(command, check=True, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / span)})
        with np.load(tmp_path / f"{span}.npz") as found:
            results.append(list(found.values()))
    for narrow, wide, expected in zip(*results, (basis.T @ block, block - basis @ factors), strict=True):
        np.testing.assert_array_equal(narrow, wide)
        np.testing.assert_allclose(narrow, expected, atol=1e-4)
