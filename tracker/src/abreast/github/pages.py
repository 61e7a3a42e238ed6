"""Deploys an uploaded site to GitHub Pages.

Pages names a deployment by a commit, and passes over a second one with the same name. actions/deploy-pages
always gives the commit that started the workflow, so a scheduled run on an unchanged branch would never show.
"""

import json
import time
import urllib.request

from github import Auth, Github, GithubException

from abreast.errors import AbreastError
from abreast.github.event import variable

_FAILURES = ("deployment_failed", "deployment_content_failed", "deployment_cancelled", "deployment_lost")
_LONGEST_WAIT = 600
_PAUSE = 5
_ADVICE = {
    403: "The job needs `pages: write`.",
    404: 'Under Settings, Pages, set the source to "GitHub Actions", or call the workflow with `pages: false`.',
}


def deploy(artifact: int, commit: str) -> str:
    """Wait until the site is live, and return its address. `commit` must be one that the repository has."""
    token, repository, address = map(variable, ["GITHUB_TOKEN", "GITHUB_REPOSITORY", "GITHUB_API_URL"])
    deployments = f"/repos/{repository}/pages/deployments"
    try:
        request = {"artifact_id": artifact, "pages_build_version": commit, "oidc_token": _identity_token()}
        with Github(auth=Auth.Token(token), base_url=address.rstrip("/")) as client:
            ask = client.requester.requestJsonAndCheck
            made, deadline = ask("POST", deployments, input=request)[1], time.monotonic() + _LONGEST_WAIT
            while (
                status := ask("GET", f"{deployments}/{made.get('id') or commit}")[1]["status"]
            ) != "succeed":
                if status in _FAILURES or time.monotonic() > deadline:
                    raise AbreastError(
                        f"the site was not deployed: its status is {status!r}. Run this job again."
                    )
                time.sleep(_PAUSE)
            return str(made["page_url"])
    except GithubException as error:
        message = error.data.get("message") if isinstance(error.data, dict) else error.data
        advice = _ADVICE.get(error.status, "Run this job again.")
        raise AbreastError(f"GitHub answered {error.status}: {str(message)[:200]}\n{advice}") from None
    except (OSError, ValueError, KeyError) as error:
        # The error's text is left out, because it can quote the request's headers.
        raise AbreastError(
            f"no usable reply from GitHub ({type(error).__name__}). Run this job again."
        ) from None


def _identity_token() -> str:
    """The OpenID Connect token by which Pages checks which workflow and branch a deployment comes from."""
    try:
        address, token = map(variable, ["ACTIONS_ID_TOKEN_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"])
    except AbreastError:
        raise AbreastError(
            "this job cannot authenticate to GitHub Pages. Give it the permission `id-token: write`."
        ) from None
    request = urllib.request.Request(address, headers={"Authorization": f"Bearer {token}"})
    with urllib.request.urlopen(request, timeout=60) as reply:
        return str(json.load(reply)["value"])
