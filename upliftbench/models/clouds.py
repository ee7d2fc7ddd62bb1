"""Claude on Amazon Bedrock and on Google's Vertex AI. Anthropic's SDK finds region and account."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import anthropic

from upliftbench.spec.errors import InputError, missing_extra
from upliftbench.spec.model import ModelSpec

_NEEDS = {"bedrock": ("botocore",), "vertex": ("google", "google.auth")}
_HOW_TO_SIGN_IN = {
    "bedrock": "set AWS_REGION, and sign in as for the `aws` command",
    "vertex": "set CLOUD_ML_REGION and ANTHROPIC_VERTEX_PROJECT_ID, and run "
    "`gcloud auth application-default login`",
}
# Bedrock serves such an id through the Messages API. Its other ids have a region or a version.
_MESSAGES_ID = re.compile(r"anthropic\.(?!.*-v\d+(?::\d+)?$).*")


class NotSignedIn(InputError):
    def __init__(self, spec: ModelSpec, error: Exception) -> None:
        said = " ".join(str(error).split())[:200]
        super().__init__(f"cannot call {spec.label} ({said}); {_HOW_TO_SIGN_IN[spec.provider]}")


@contextmanager
def signing_in(spec: ModelSpec) -> Iterator[None]:
    """Name the fix if a cloud's library finds no credentials, which it seeks at the first call."""
    try:
        yield
    except Exception as error:
        library = type(error).__module__.partition(".")[0]
        is_about_credentials = library in ("botocore", "google") or type(error) is RuntimeError
        if spec.is_in_a_cloud and is_about_credentials:
            raise NotSignedIn(spec, error) from None
        raise


def cloud_client(spec: ModelSpec, key: str | None, **settings: Any) -> Any:
    """Make the cloud's client. With no `key`, it uses the cloud's own credentials."""
    if not all(map(find_spec, _NEEDS[spec.provider])):
        raise missing_extra(spec.provider, f"--model {spec.provider}:ID")
    settings["base_url"] = spec.base_url
    try:
        with signing_in(spec):
            if spec.provider == "vertex":
                return anthropic.AnthropicVertex(access_token=key, **settings)
            if _MESSAGES_ID.fullmatch(spec.id):
                return anthropic.AnthropicBedrockMantle(api_key=key, **settings)
            return anthropic.AnthropicBedrock(api_key=key, **settings)
    except (ValueError, anthropic.AnthropicError) as error:
        raise NotSignedIn(spec, error) from None
