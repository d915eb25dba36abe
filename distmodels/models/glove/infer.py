from distmodels.models.base import WordModel

MODEL = WordModel
