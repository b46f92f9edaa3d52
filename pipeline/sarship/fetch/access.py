"""Credentials for remote files. All of them come from the environment."""

import json
import os
import threading
from dataclasses import dataclass, field
from string import Template
from typing import Any

from sarship.fetch.download import TIMEOUT_S, RemoteFile
from sarship_models.errors import SarshipError

PLANETARY_TOKENS = "https://planetarycomputer.microsoft.com/api/sas/v1/token"
S3_KEY, S3_SECRET = "SARSHIP_SCENES_ACCESS_KEY_ID", "SARSHIP_SCENES_SECRET_ACCESS_KEY"
S3_ENDPOINT = "SARSHIP_SCENES_ENDPOINT_URL"


def with_variables(address: str) -> str:
    try:
        return Template(address).substitute(os.environ)
    except KeyError as error:
        raise SarshipError(f"{address} needs the environment variable {error.args[0]}.") from None
    except ValueError:
        raise SarshipError(f"{address} has a $ that names no variable. Write it as $$.") from None


@dataclass
class Plain:
    """Sends these headers over HTTP. For S3, the options go to boto3's client."""

    headers: dict[str, str] = field(default_factory=dict)
    s3_options: dict[str, str] = field(default_factory=dict)
    requester_pays: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)
    client: Any = None

    def signed(self, address: str) -> tuple[str, dict[str, str]]:
        return address, self.headers

    def renew(self) -> None:
        pass

    def s3(self) -> tuple[Any, dict[str, str]]:
        with self.lock:
            self.client = self.client or _s3_client(self.s3_options)
        return self.client, {"RequestPayer": "requester"} if self.requester_pays else {}


def _s3_client(options: dict[str, str]) -> Any:
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config

    session = boto3.Session()
    has_keys = "aws_access_key_id" in options or session.get_credentials()
    config = Config(
        retries={"total_max_attempts": 1},
        read_timeout=TIMEOUT_S,
        signature_version=None if has_keys else UNSIGNED,
    )
    return session.client("s3", config=config, **options)


@dataclass
class PlanetaryToken(Plain):
    """The Planetary Computer gives anyone a token for a collection, which lasts under a day."""

    collection: str = ""
    token: str = ""

    def signed(self, address: str) -> tuple[str, dict[str, str]]:
        with self.lock:
            self.token = self.token or self._new_token()
            return f"{address}?{self.token}", {}

    def renew(self) -> None:
        with self.lock:
            self.token = ""

    def _new_token(self) -> str:
        key = os.environ.get("PC_SDK_SUBSCRIPTION_KEY")
        access = Plain({"Ocp-Apim-Subscription-Key": key} if key else {})
        address = f"{os.environ.get('PC_SDK_SAS_URL') or PLANETARY_TOKENS}/{self.collection}"
        name = "The Planetary Computer's token"
        try:
            return str(json.loads(RemoteFile(address, name, access).content())["token"])
        except (ValueError, LookupError, TypeError):
            raise SarshipError(f"{name} came in a form that is not understood.") from None


def scene_s3_options(name: str, endpoint: str, region: str) -> dict[str, str]:
    """The scenes' own variables come first, since `AWS_*` may be for the project's S3 server."""
    options = {
        "endpoint_url": os.environ.get(S3_ENDPOINT) or endpoint,
        "region_name": region,
        "aws_access_key_id": os.environ.get(S3_KEY, ""),
        "aws_secret_access_key": os.environ.get(S3_SECRET, ""),
    }
    takes_aws_keys = endpoint.endswith("amazonaws.com") and "AWS_ENDPOINT_URL" not in os.environ
    keys = [bool(os.environ.get(each)) for each in (S3_KEY, S3_SECRET)]
    if not all(keys) and (any(keys) or (endpoint and not takes_aws_keys)):
        raise SarshipError(f"{name} needs S3 keys. Put them in {S3_KEY} and {S3_SECRET}.")
    return {key: value for key, value in options.items() if value}
