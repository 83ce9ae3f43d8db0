import pytest

from fitserve.service.client.failures import CommandError
from fitserve.service.client.urls import base_url


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("localhost:81", "http://localhost:81"),
        ("127.0.0.1:81/", "http://127.0.0.1:81"),
        ("[::1]:81", "http://[::1]:81"),
        ("https://me:pw@1st.example/under/", "https://me:pw@1st.example/under"),
    ],
)
def test_usual_forms_are_read(text, url):
    assert base_url(text) == url


@pytest.mark.parametrize(
    "text",
    [
        *("", "not a url", "8000", ":8000", "http://", "http:/host", "http//host", "ftp://host"),
        *("host:port", "host:99999", "1.2.3", "[::1", "a..b", "host/#/runs", "host?a=b"),
    ],
)
def test_malformed_url_is_refused_by_reading_it(text):
    with pytest.raises(CommandError, match="not a server's address"):
        base_url(text)
