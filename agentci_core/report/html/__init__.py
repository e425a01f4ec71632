"""Renders a run as one HTML file, whose views the dashboard also uses.

Read `views.py` first, which makes the data. `page.py` bundles it with the scripts in `static/`.
"""
