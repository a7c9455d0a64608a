"""One module for each group of routes; `web/app.py` finds them.

A module's `router` is served only to those who are logged in, and takes changes only from Airflow's own origin. Its
`open_router` is served to anyone, so each route there checks for itself: through a `Visitor`, or by a signature.
"""
