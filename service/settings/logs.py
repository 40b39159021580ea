"""What is logged."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator


class LogSettings(BaseModel, frozen=True):
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)
    ] = "info"
    access_log: bool = True  # a line for each request
