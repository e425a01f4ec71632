"""The dashboard's one page. Its views are told apart by the URL's fragment."""

from pathlib import Path

from agentci_core.report.html.page import Page, render_page


def dashboard_page() -> Page:
    return render_page("AgentCI", entry="dashboard", folders=[Path(__file__).with_name("static")], served=True)
