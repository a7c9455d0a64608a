"""Repositories of Turtle files, and pushes into them."""

import hashlib
import hmac
import json
import shutil
import subprocess
from pathlib import Path

import requests

from benchmarks.support.harness import Cost, quadflow
from quadflow.airflow.launcher import LocalAirflow

TRIPLES_A_FILE = 30
WEBHOOK = {"conn_type": "generic", "password": "benchmark"}
SPEC = "{{kind: sync, repository: {}.git, public: true, on_push: {{poll_seconds: 3600}}}}\n"


class Repository:
    """Laid out as Plazi's are, three folders deep. It adds the spec that follows it to the project."""

    def __init__(self, project: Path, files: int) -> None:
        self.project, self.files, self.name = project, files, f"files{files}"
        self._pushes = 0
        subprocess.run(["git", "init", "--quiet", "--bare", project / f"{self.name}.git"], check=True)
        self._commit(range(files), "")
        (project / "include/specs").mkdir(parents=True, exist_ok=True)
        (project / f"include/specs/{self.name}.yaml").write_text(SPEC.format(self.name))

    def push(self) -> str:
        """Change one file. Returns a query that holds once the change is visible."""
        self._pushes += 1
        number = self._pushes * 7919 % self.files
        self._commit([number], "from refs/heads/main^0\n")
        return f'ASK {{ <http://example.org/{number}> <http://example.org/edition> "{self._pushes}" }}'

    def deliver(self, airflow: LocalAirflow) -> None:
        body = json.dumps({"ref": "refs/heads/main", "repository": {"full_name": f"example/{self.name}"}}).encode()
        signature = hmac.new(WEBHOOK["password"].encode(), body, hashlib.sha256).hexdigest()
        headers = {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Event": "push"}
        assert requests.post(f"{airflow.url}/quadflow/webhook", body, headers=headers, timeout=60).status_code == 202

    def push_and_run(self, has_clone: bool = True) -> Cost:
        self.push()
        if not has_clone:
            shutil.rmtree(self.project / ".quadflow/cache")
        cost = quadflow(self.project, "run", self.name, output=self.project / "outcome")
        assert "committed" in (self.project / "outcome").read_text()
        return cost

    def _commit(self, numbers: range | list[int], parent: str) -> None:
        command = ["git", "-C", self.project / f"{self.name}.git", "fast-import", "--quiet"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as git:
            git.stdin.write(f"commit refs/heads/main\ncommitter a <a@example.org> 0 +0000\ndata 0\n{parent}")
            for number in numbers:
                name = hashlib.md5(str(number).encode()).hexdigest().upper()
                values = "".join(f' ; :p{n} "value {n} of {name}"' for n in range(TRIPLES_A_FILE - 2))
                text = f'@prefix : <http://example.org/> . :{number} :edition "{self._pushes}"{values} . :all a :Set .'
                path = f"data/{name[:2]}/{name[2:4]}/{name[4:6]}/{name}.ttl"
                git.stdin.write(f"M 644 inline {path}\ndata {len(text)}\n{text}\n")
        assert git.returncode == 0
