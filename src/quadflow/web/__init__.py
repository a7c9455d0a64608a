"""The routes and pages under /quadflow/ in Airflow's web server."""
