"""Reading --url. httpx takes nearly any text for a host, and would go and look it up."""

import re
from ipaddress import ip_address

from fitserve.service.client.failures import CommandError

_URL = re.compile(
    r"(?!https?/)(?P<scheme>https?://)?([^\s/?#@]+@)?"
    r"((?P<address>[\d.]+|\[[\da-f.]*:[\da-f:.]*\])|\w[\w-]*(\.\w[\w-]*)*\.?)"
    r"(:(?P<port>[1-9][0-9]{0,4}))?(/[^\s?#]*)?",
    re.IGNORECASE,
)
# It does not quote the text, which may hold a password.
_MALFORMED = "--url or FITSERVE_URL is not a server's address. Write it as http://HOST:PORT."


def base_url(text: str) -> str:
    found = _URL.fullmatch(text)
    if not found or int(found["port"] or 0) > 65_535:
        raise CommandError(_MALFORMED)
    if address := found["address"]:  # a bare port, such as 8000, would pass for 0.0.31.64
        try:
            ip_address(address.strip("[]"))
        except ValueError:
            raise CommandError(_MALFORMED) from None
    return ("" if found["scheme"] else "http://") + text.rstrip("/")
