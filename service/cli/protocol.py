"""uvicorn's HTTP, with a bound on headers, and a problem document for what it cannot parse."""

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from fitserve.service.problems import MEDIA_TYPE, Problem

MOST_HEAD_BYTES = 2**18

_PROBLEM = Problem(
    title="Bad Request",
    status=400,
    code="invalid_http",
    detail="This is not valid HTTP, or its URL or headers are too long. Keep each under 64 KiB.",
).model_dump_json()
_REFUSAL = (
    f"content-type: {MEDIA_TYPE}\r\ncontent-length: {len(_PROBLEM)}\r\nconnection: close\r\n"
    f"\r\n{_PROBLEM}"
).encode()


class Protocol(HttpToolsProtocol):
    _head_bytes = 0

    def data_received(self, data: bytes) -> None:
        request = self.scope
        super().data_received(data)
        # Headers are held in memory before any key is checked. They end where the method is set.
        is_more_head = request is not None and request is self.scope and "method" not in request
        self._head_bytes = self._head_bytes + len(data) if is_more_head else 0
        if self._head_bytes > MOST_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("")

    def send_400_response(self, msg: str) -> None:
        self.transport.write(STATUS_LINE[400] + _REFUSAL)
        self.transport.close()
