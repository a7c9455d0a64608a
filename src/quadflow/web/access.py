"""What routes depend on: the project with its storage, and who may do what."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.base_auth_manager import COOKIE_NAME_JWT_TOKEN
from airflow.api_fastapi.auth.managers.models.base_user import BaseUser
from airflow.api_fastapi.auth.managers.models.resource_details import DagDetails
from airflow.api_fastapi.core_api.security import bearer_scheme, get_user
from airflow.configuration import conf
from airflow.models.dag import DagModel
from fastapi import Depends, HTTPException, Request

from quadflow.airflow.connections import from_airflow
from quadflow.core.settings import ONTOLOGIES, Settings
from quadflow.runtime.registry import open_specs
from quadflow.runtime.workspace import Workspace
from quadflow.specs.folder import SPECS_FOLDER, SpecFolder
from quadflow.specs.shared import SHARED_FILES
from quadflow.specs.spec import agreed_prefixes


@dataclass(frozen=True)
class Visitor:
    """Whoever sent a request. The `require_` methods answer 401 without a login, and otherwise 404 or 403."""

    workspace: Workspace
    user: BaseUser | None  # Without a login, the user whom the auth manager gives its public role, if it has one.
    is_logged_in: bool

    def may_read(self, name: str) -> bool:
        """Whether the visitor may see a spec's DAG."""
        return self._may("GET", name)

    def may_edit(self, name: str) -> bool:
        return self._may("PUT", name)

    def may_read_data(self, name: str) -> bool:
        """Whether the visitor may read what a spec builds or answers: its DAG's readers may, or all if it is public."""
        if name == ONTOLOGIES:
            return self.is_logged_in or any(map(self.may_read, self.workspace.specs.files))
        spec = self.workspace.specs.valid.get(name)
        return bool(spec and spec.model.public) or self.may_read(name)

    def require_read(self, name: str) -> None:
        self._require(self.may_read(name), name, "read")

    def require_edit(self, name: str) -> None:
        self._require(self.may_edit(name), name, "edit")

    def require_data(self, name: str) -> None:
        is_allowed = self.may_read_data(name)
        if not (is_allowed and name == ONTOLOGIES):  # The ontologies have no spec to look for.
            self._require(is_allowed, name, "read")

    def require_quotes(self, name: str) -> None:
        """For what a spec shows of the datasets that it reads, such as labels or the nodes in a report."""
        self.require_read(name)
        for source in self.workspace.specs.outline(name).plan.reads:
            self.require_data(source)

    def datasets(self, wanted: list[str] | None = None) -> list[str]:
        """The wanted datasets, of which the visitor must be allowed to read each. By default all that are allowed."""
        for name in wanted or ():
            self.require_data(name)
            if name != ONTOLOGIES and name not in self.workspace.specs.dataset_names:
                raise HTTPException(404, f"The spec {name!r} builds no dataset.")
        names = sorted(set(wanted or filter(self.may_read_data, self.workspace.specs.dataset_names)))
        if not names and not self.is_logged_in:
            raise _not_logged_in()
        return names

    def prefixes(self) -> dict[str, str]:
        return agreed_prefixes(
            spec.model for name, spec in self.workspace.specs.valid.items() if self.may_read_data(name)
        )

    def _may(self, method: Literal["GET", "PUT"], name: str) -> bool:
        if self.user is None:
            return False
        dag_id = self.workspace.dag_id(name)
        details = DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id))
        return get_auth_manager().is_authorized_dag(method=method, details=details, user=self.user)

    def _require(self, is_allowed: bool, name: str, verb: str) -> None:
        if not is_allowed and not self.is_logged_in:
            raise _not_logged_in()
        if name not in self.workspace.specs.files:
            raise HTTPException(404, f"There is no spec {name!r}.")
        if not is_allowed:
            raise HTTPException(403, f"You may not {verb} the DAG {self.workspace.dag_id(name)!r}.")


def current_workspace() -> Workspace:
    """The workspace of the project in `QUADFLOW_PROJECT`, or else in the folder above Airflow's plugins."""
    settings = Settings.from_environment(Path(conf.get_mandatory_value("core", "plugins_folder")).parent, local=False)
    if not (settings.project / SPECS_FOLDER).is_dir():
        raise HTTPException(
            503,
            f"Airflow's API server finds no {SPECS_FOLDER}/. It does not get DAG bundles: give it a copy of the "
            "project, and set QUADFLOW_PROJECT to that folder.",
        )
    edits = []
    shared = [settings.project / file for file in SHARED_FILES]
    for path in [*shared, *sorted((settings.project / SPECS_FOLDER).rglob("*"))]:
        with suppress(FileNotFoundError):
            status = path.stat()
            edits.append((path, status.st_ino, status.st_ctime_ns, status.st_size))
    return Workspace(settings, from_airflow, specs=_specs(settings.project, settings.environment, tuple(edits)))


@lru_cache(maxsize=1)
def _specs(root: Path, environment: str, edits: object) -> SpecFolder:
    """Specs are parsed again only after an edit."""
    return open_specs(root, environment)


WorkspaceDep = Annotated[Workspace, Depends(current_workspace)]


async def current_visitor(request: Request, workspace: WorkspaceDep) -> Visitor:
    """The request's visitor. An expired login is refused, rather than shown only what is public."""
    has_login = "authorization" in request.headers or COOKIE_NAME_JWT_TOKEN in request.cookies
    try:
        return Visitor(workspace, await get_user(request, None, await bearer_scheme(request)), has_login)
    except HTTPException:
        if has_login:
            raise
        return Visitor(workspace, None, is_logged_in=False)


VisitorDep = Annotated[Visitor, Depends(current_visitor)]


def same_origin(request: Request) -> None:
    """Refuse changes from pages on other ports and subdomains, to which browsers add Airflow's cookie too."""
    if request.method in ("GET", "HEAD", "OPTIONS"):
        return
    if relation := request.headers.get("sec-fetch-site"):
        is_same_origin = relation in ("same-origin", "none")
    else:
        hosts = {request.headers.get("host"), urlsplit(conf.get("api", "base_url", fallback="")).netloc} - {""}
        is_same_origin = "origin" not in request.headers or request.headers["origin"].partition("://")[2] in hosts
    if not is_same_origin:
        raise HTTPException(403, "Changes are not taken from pages of another origin.")


def _not_logged_in() -> HTTPException:
    return HTTPException(401, "Log in to Airflow, or send a token from /auth/token.", {"WWW-Authenticate": "Bearer"})
