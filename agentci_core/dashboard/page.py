"""The dashboard's one page, whose views are told apart by the URL's fragment, and the form that comes before it."""

import secrets
from pathlib import Path

from agentci_core.dashboard.guard import TOKEN_VARIABLE
from agentci_core.report.html.page import STATIC, Page, data_url, render_page

_OWN = Path(__file__).with_name("static")


def dashboard_page() -> Page:
    return render_page("AgentCI", entry="dashboard", folders=[_OWN], served=True)


def sign_in_page(fault: str) -> Page:
    """It has no script."""
    nonce = secrets.token_urlsafe(18)
    sheets = (STATIC / "base.css", STATIC / "parts.css", _OWN / "dashboard.css")
    styles = "\n".join(f'<link nonce="{nonce}" rel="stylesheet" href="{data_url(sheet)}">' for sheet in sheets)
    form = (_OWN / "sign-in.html").read_text("utf-8")
    return Page(
        form.format(styles=styles, icon=data_url(STATIC / "icon.svg"), variable=TOKEN_VARIABLE, fault=fault),
        f"default-src 'none'; style-src 'nonce-{nonce}'; img-src data:; form-action 'self'; base-uri 'none'",
    )
