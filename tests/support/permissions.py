"""An auth manager with permissions for single DAGs, which Airflow's simple one lacks."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class GuardedSecrets(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **question):
        if user.get_name() == "guest" and details and (details.id or "").startswith("secret"):
            return False
        return super().is_authorized_dag(user=user, details=details, **question)
