"""All file access: input corpora, the stage cache and published versions, on any fsspec file system."""
