"""Holds the App's connections, which last as long as the process. Each is made at its first use."""

import json
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from agentci_app.api.oidc import Verifier
from agentci_app.checks.check import Repository
from agentci_app.settings import AppSettings
from agentci_core.github.app import AppSecrets, GitHubApp
from agentci_core.github.comments import Thread
from agentci_core.github.rest import Rest
from agentci_core.storage.bucket import Bucket
from agentci_core.support.errors import EvaluationError

_SECRETS_LIFE_S = 300


class NotRegistered(EvaluationError):
    """The stack is there, but its secret holds no App yet."""


class App:
    """The settings and clients that every handler gets."""

    def __init__(
        self,
        settings: AppSettings,
        *,
        clock: Callable[[], float] = time.time,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.settings = settings
        self.clock = clock
        self.sleep = sleep
        self.bucket = Bucket(settings.bucket, timeout_s=5)
        self.verifier = Verifier(settings.oidc_issuer)
        self._github: GitHubApp | None = None
        self._secrets_read_at = 0.0

    @property
    def github(self) -> GitHubApp:
        """The GitHub client. Its secret is read again every five minutes, so that a new key needs no deployment."""
        if self._github is None or self.clock() - self._secrets_read_at > _SECRETS_LIFE_S:
            secrets = self.read_secrets()
            if self._github is None or self._github.secrets != secrets:
                self._github = GitHubApp(secrets, self.settings.github_api_url)
            self._secrets_read_at = self.clock()
        return self._github

    def rest(self, repository: Repository) -> Rest:
        return self.github.repository(repository.installation_id, repository.id, repository.name)

    def thread(self, repository: Repository, number: int) -> Thread:
        return Thread(self.rest(repository), number, self.github.login)

    def read_secrets(self) -> AppSecrets:
        text = self._secrets_manager.get_secret_value(SecretId=self.settings.secret_name)["SecretString"]
        try:
            return AppSecrets.model_validate_json(text)
        except ValidationError:
            raise NotRegistered("The secret holds no GitHub App.", fix="Run `agentci app create`.") from None

    def later(self, task: dict[str, Any], *, dry_run: bool = False) -> None:
        """Has Lambda run `task` in another invocation, which gets three tries and then the failure queue."""
        kind = "DryRun" if dry_run else "Event"
        self._lambda.invoke(FunctionName=self.settings.function, InvocationType=kind, Payload=json.dumps(task))

    @cached_property
    def _secrets_manager(self) -> Any:
        return _client("secretsmanager")

    @cached_property
    def _lambda(self) -> Any:
        return _client("lambda")


def _client(service: str) -> Any:
    """Makes an AWS client whose timeouts let a webhook be answered within GitHub's ten seconds."""
    import boto3
    from botocore.config import Config

    retries = {"mode": "standard", "total_max_attempts": 2}
    return boto3.client(service, config=Config(connect_timeout=1, read_timeout=1.5, retries=retries))
