from pydantic import Field

from distmodels.settings import Settings


class ReportSettings(Settings):
    enabled: bool = Field(True, description="Write report.html into each version.")
    excerpts: bool = Field(True, description="Quote each topic's typical documents in the report. Off: only their ids.")
