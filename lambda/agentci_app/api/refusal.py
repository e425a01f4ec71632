"""The error with which the App refuses a request."""

from starlette.responses import JSONResponse


class RequestRefused(Exception):
    """An HTTP error. The Action shows its `why` and `fix` to the user."""

    def __init__(self, status: int, why: str, fix: str = "") -> None:
        super().__init__(why)
        self.status = status
        self.why = why
        self.fix = fix

    def response(self) -> JSONResponse:
        headers = {"WWW-Authenticate": "Bearer"} if self.status == 401 else None
        return JSONResponse({"error": self.why, "fix": self.fix}, self.status, headers)
