from typing import Any

from distmodels.models.training import Fitted, Training


def fit(training: Training[Any]) -> Fitted:
    """Only the columns are decided here. The rows are written with the other document outputs."""
    positions = training.corpus.topic_positions
    return Fitted({"positions": positions}, {"metrics": {"terms": len(positions)}})
