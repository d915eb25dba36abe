"""word2vec (Mikolov et al. 2013): skip-gram or CBOW with negative sampling."""
