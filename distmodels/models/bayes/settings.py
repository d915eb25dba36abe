from typing import ClassVar, Literal

from pydantic import Field

from distmodels.models.settings import ModelSettings, Need


class BayesSettings(ModelSettings):
    needs: ClassVar[tuple[Need, ...]] = ("labels",)

    method: Literal["multinomial", "complement"] = Field(
        "multinomial", description="`complement` judges a class by all the others' text, which suits uneven classes."
    )
    alpha: float = Field(1.0, ge=1e-10, le=1e6, description="Added to every term's count in every class.")
    max_classes: int = Field(
        1000, ge=2, le=5000, description="A label column with more distinct values is refused, as it is rarely meant."
    )
