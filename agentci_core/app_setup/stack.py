"""Reads the deployed CloudFormation stack and its secret, with the user's AWS credentials."""

from collections.abc import Iterator
from contextlib import contextmanager

from boto3.session import Session
from botocore.exceptions import BotoCoreError, ClientError
from pydantic import ValidationError

from agentci_core.github.app import AppSecrets
from agentci_core.redaction import excerpt
from agentci_core.support.errors import InputError

_DEPLOY = "Deploy it with `sam build && sam deploy --guided`, and check --stack, --region and your AWS credentials."


class Stack:
    """The App's deployed stack: its addresses, and the secret that holds the App's credentials."""

    def __init__(self, name: str, region: str | None) -> None:
        with _as_input_error(f"The stack {name} cannot be read", _DEPLOY):
            session = Session(region_name=region)
            [stack] = session.client("cloudformation").describe_stacks(StackName=name)["Stacks"]
            self._manager = session.client("secretsmanager")
        outputs: dict[str, str] = {output["OutputKey"]: output["OutputValue"] for output in stack.get("Outputs", [])}
        if not outputs.keys() >= {"Url", "SecretName", "GitHubApiUrl"}:
            raise InputError(f"The stack {name} is not AgentCI's, or is not deployed yet.", fix=_DEPLOY)
        self.url = outputs["Url"].rstrip("/")
        self.webhook_url = f"{self.url}/webhook"
        self.api_url = outputs["GitHubApiUrl"].rstrip("/")
        self._secret = outputs["SecretName"]

    def secrets(self) -> AppSecrets | None:
        """Returns the App's credentials, or None if none have been stored yet."""
        try:
            return AppSecrets.model_validate_json(self.read())
        except ValidationError:
            return None

    def read(self) -> str:
        """Returns the text of the stack's secret."""
        with _as_input_error(
            "The stack's secret cannot be read", "Allow yourself secretsmanager:GetSecretValue on it."
        ):
            return str(self._manager.get_secret_value(SecretId=self._secret)["SecretString"])

    def write(self, text: str) -> None:
        """Replaces the text of the stack's secret."""
        with _as_input_error(
            "The stack's secret cannot be written", "Allow yourself secretsmanager:PutSecretValue on it."
        ):
            self._manager.put_secret_value(SecretId=self._secret, SecretString=text)


@contextmanager
def _as_input_error(why: str, fix: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise InputError(f"{why}: {excerpt(str(error), 400)}", fix=fix) from error
