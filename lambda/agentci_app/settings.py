"""Reads the settings that template.yaml gives the function. None of them is secret."""

import os
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from agentci_app.api.oidc import GITHUB_ISSUER
from agentci_core.github.app import PUBLIC_API

LONGEST_INVOCATION_S = 120
"""The function's Timeout."""


class AppSettings(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=lambda name: f"AGENTCI_{name.upper()}")

    bucket: str
    secret_name: str
    function: str = Field(alias="AWS_LAMBDA_FUNCTION_NAME")
    workflow: str = "agentci.yml"
    timeout_minutes: PositiveInt = 120
    github_api_url: str = PUBLIC_API
    oidc_issuer: str = GITHUB_ISSUER

    @classmethod
    def from_environment(cls) -> Self:
        return cls.model_validate(dict(os.environ))
