"""quadflow's routes and pages, all under /quadflow/."""

from quadflow.web.plugin import QuadflowPlugin

__all__ = ["QuadflowPlugin"]
