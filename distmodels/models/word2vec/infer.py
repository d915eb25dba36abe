from distmodels.models.base import WordModel


class Word2vec(WordModel):
    """state["rows"] and state["columns"] are the context and target vectors as trained, for the next warm start."""


MODEL = Word2vec
