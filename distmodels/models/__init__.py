"""A folder a model: `settings`, `infer` (what a stored model can do) and `fit` (the only part that uses Dask)."""
