"""An auth manager with permissions for single DAGs, which Airflow's simple one lacks."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager
from airflow.api_fastapi.auth.managers.simple.user import SimpleAuthManagerUser
from airflow.api_fastapi.core_api.security import USER_INJECTED_BY_TRUSTED_MIDDLEWARE
from starlette.middleware.base import BaseHTTPMiddleware


class PublicRole(BaseHTTPMiddleware):
    """Gives a request without a login a role in the way that FAB's auth manager does, here the one in a header."""

    async def dispatch(self, request, call_next):
        if role := request.headers.get("x-public-role"):
            request.state.user = SimpleAuthManagerUser(username="anonymous", role=None if role == "none" else role)
            request.state.user_authenticated_via = USER_INJECTED_BY_TRUSTED_MIDDLEWARE
        return await call_next(request)


class GuardedSecrets(SimpleAuthManager):
    def get_fastapi_middlewares(self):
        return [(PublicRole, {})]

    def is_authorized_dag(self, *, user, details=None, **question):
        if user.get_name() == "guest" and details and (details.id or "").startswith("secret"):
            return False
        return super().is_authorized_dag(user=user, details=details, **question)
