"""The parts of GitHub's REST API that abreast uses, on loopback, as GitHub's documentation describes them."""

import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit

TOKEN = "stand-in-s3cret"
BOT = {"login": "github-actions[bot]", "type": "Bot"}
LOST = "carried out, but the reply is lost"


class GitHub:
    """The repository is acme/demo. `faults[method]` lists what the next requests get instead of an answer."""

    def __init__(self):
        self.pulls, self.comments, self.faults, self.requests = {}, [], {}, []
        self.deployments, self.deployment_status = {}, "succeed"
        self.read_only, self.longest, self.user = False, 65_535, BOT
        self.before_create = lambda: None
        self._ids = itertools.count(1)
        self._server = HTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {
            "GITHUB_API_URL": self.url,
            "GITHUB_SERVER_URL": self.url,
            "GITHUB_REPOSITORY": "acme/demo",
            "GITHUB_RUN_ID": "1",
            "no_proxy": "127.0.0.1",
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def open_pull(self, number, sha, source="acme/demo", branch="topic"):
        self.pulls[number] = {
            "number": number,
            "url": f"{self.url}/repos/acme/demo/pulls/{number}",
            "issue_url": f"{self.url}/repos/acme/demo/issues/{number}",
            "head": {"sha": sha, "ref": branch, "repo": {"full_name": source}},
        }
        return self.pulls[number]

    def add_comment(self, number, body, user=BOT):
        key = next(self._ids)
        url = f"{self.url}/repos/acme/demo/issues/comments/{key}"
        self.comments.append(
            {"id": key, "on": number, "body": body, "user": user, "url": url, "html_url": url}
        )
        return self.comments[-1]

    def answer(self, method, address, data):
        path, query = urlsplit(address).path, {k: v[0] for k, v in parse_qs(urlsplit(address).query).items()}
        if (method != "GET" and self.read_only) or (path == "/user" and self.user is BOT):
            return 403, {"message": "Resource not accessible by integration"}, {}
        if len(data.get("body", "")) > self.longest:
            errors = [{"field": "body", "message": "Body is too long (maximum is 65536 characters)"}]
            return 422, {"message": "Validation Failed", "errors": errors}, {}
        if path == "/identity" or "/pages/" in path:
            return self._pages(method, path, data)
        number = int(match[0]) if (match := re.search(r"\d+", path)) else None
        comment = next((c for c in self.comments if c["id"] == number), None)
        match method, re.sub(r"\d+", "N", path):
            case "GET", "/user":
                return 200, self.user, {}
            case "GET", "/repos/acme/demo":
                return 200, {"url": self.url + path}, {}
            case "GET", "/repos/acme/demo/pulls":
                heads = {n: p["head"] for n, p in self.pulls.items()}
                labels = {n: f"{h['repo']['full_name'].split('/')[0]}:{h['ref']}" for n, h in heads.items()}
                return self._page([self.pulls[n] for n in labels if labels[n] == query["head"]], path, query)
            case "GET", "/repos/acme/demo/pulls/N" if number in self.pulls:
                return 200, self.pulls[number], {}
            case "GET", "/repos/acme/demo/issues/N/comments":
                return self._page([c for c in self.comments if c["on"] == number], path, query)
            case "POST", "/repos/acme/demo/issues/N/comments":
                self.before_create()
                return 201, self.add_comment(number, data["body"], self.user), {}
            case "PATCH", "/repos/acme/demo/issues/comments/N" if comment:
                comment["body"] = data["body"]
                return 200, comment, {}
            case "DELETE", "/repos/acme/demo/issues/comments/N" if comment:
                self.comments.remove(comment)
                return 204, None, {}
        return 404, {"message": "Not Found"}, {}

    def _pages(self, method, path, data):
        """`deployments` has the artifact of each commit. As on GitHub, a second one for a commit changes nothing."""
        if path == "/identity":
            return 200, {"value": "proof"}, {}
        if (
            method == "POST"
            and path == "/repos/acme/demo/pages/deployments"
            and data["oidc_token"] == "proof"
        ):
            self.deployments.setdefault(data["pages_build_version"], data["artifact_id"])
            return 200, {"id": data["pages_build_version"], "page_url": "https://acme.example/demo/"}, {}
        if path.removeprefix("/repos/acme/demo/pages/deployments/") in self.deployments:
            return 200, {"status": self.deployment_status}, {}
        return 404, {"message": "Not Found"}, {}

    def _page(self, items, path, query):
        size, page = min(100, int(query.get("per_page", 30))), int(query.get("page", 1))
        link = {"link": f'<{self.url}{path}?{urlencode({**query, "page": page + 1})}>; rel="next"'}
        return 200, items[size * (page - 1) : size * page], link if size * page < len(items) else {}


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        github = self.server.github
        data = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        github.requests.append((self.command, self.path, self.headers.get_all("authorization")))
        fault = (github.faults.get(self.command) or [None]).pop(0)
        if self.headers.get("authorization") not in (f"token {TOKEN}", f"Bearer {TOKEN}"):
            fault = 401, {"message": "Bad credentials"}, {}
        reply = fault if isinstance(fault, tuple) else github.answer(self.command, self.path, data)
        if fault is LOST:
            return
        status, body, headers = reply
        text = b"" if body is None else (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {"content-length": len(text), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = do_PATCH = do_DELETE = respond

    def log_message(self, *_):
        pass
