"""Serves the page and the JSON API of `agentci dashboard`.

Read `app.py` first, which lists the routes, and then `api.py`, which answers them. `server.py` starts the process. The
page is in `static/`, and shares its views of a run with the HTML report.
"""
