"""Real git repositories, git's own HTTP server, and deliveries as GitHub sends them."""

import base64
import hashlib
import hmac
import json
import os
import subprocess

from support.projects import EX

WHO = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in [("NAME", "t"), ("EMAIL", "t@example.org")]
}


class Repository:
    def __init__(self, path, *options):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--initial-branch=main", *options)

    def git(self, *arguments, **options):
        environment = os.environ | WHO | {"GIT_CONFIG_GLOBAL": os.devnull}
        command = ["git", "-C", self.path, *arguments]
        return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, **options).stdout.decode()

    def commit(self, files=None):
        """Write files, delete those that are None, and commit all that has changed."""
        for name, content in (files or {}).items():
            path = self.path / name
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", "change")
        return self.tip

    @property
    def tip(self):
        return self.git("rev-parse", "main").strip()

    def files(self):
        names = self.git("ls-tree", "-r", "-z", "--name-only", "main").split("\0")[:-1]
        return {name: self.git("show", f"main:{name}") for name in names}

    def serve(self, http, login=None, at="/example/data.git", protocol=2):
        """Its address on the stub server. With `login`, as "user:password", it is private."""

        def backend(request):
            if login and request.headers.get("Authorization") != f"Basic {base64.b64encode(login.encode()).decode()}":
                return 401, {"WWW-Authenticate": 'Basic realm="git"'}, ""
            variables = {
                "GIT_PROJECT_ROOT": str(self.path),
                "GIT_HTTP_EXPORT_ALL": "1",
                "GIT_PROTOCOL": f"version={protocol}" if "Git-Protocol" in request.headers else "",
                "PATH_INFO": request.path.removeprefix(at),
                "REQUEST_METHOD": request.method,
                "QUERY_STRING": "".join(f"{key}={value}" for key, value in request.query.items()),
                "CONTENT_TYPE": request.headers.get("Content-Type", ""),
                "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
                "REMOTE_USER": "anyone",
            }
            done = subprocess.run(
                ["git", "http-backend"], input=request.body, env=os.environ | variables, capture_output=True
            )
            head, _, body = done.stdout.partition(b"\r\n\r\n")
            return 200, dict(line.split(": ", 1) for line in head.decode().split("\r\n")), body

        for path in ("info/refs", "git-upload-pack", "git-receive-pack"):
            http.routes[f"{at}/{path}"] = backend
        return http.url + at


def saying(text):
    return f'<{EX}s> <{EX}p> "{text}" .\n'


def push_payload(full_name="example/data", ref="refs/heads/main", **others):
    return json.dumps({"ref": ref, "repository": {"full_name": full_name}, "commits": [], **others}).encode()


def signed(body, secret, event="push", content_type="application/json"):
    """The headers of a delivery."""
    signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Event": event, "Content-Type": content_type}
