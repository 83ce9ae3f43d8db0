"""The PostgreSQL and S3 servers that `.ci/with-stores` starts, and each home's part of them.

With FITSERVE_TEST_SHARED=true every home that a test uses gets a database and a prefix of its own
there, in place of SQLite and a folder.
"""

import os
import secrets
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from sqlalchemy import NullPool, create_engine, text

SHARED = os.environ.get("FITSERVE_TEST_SHARED") == "true"

_databases = []
_stores_by_home = {}


def missing(reason):
    """Skip on a developer's machine; in CI nothing may be missing."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def use_only_the_tests_s3():
    """With an endpoint and keys always given, no library looks for the developer's or a cloud's."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    url = urlsplit(os.environ.get("FITSERVE_TEST_S3", "http://absent:absent@127.0.0.1:1"))
    os.environ.update(
        AWS_ENDPOINT_URL=f"{url.scheme}://{url.hostname}:{url.port}",
        AWS_ACCESS_KEY_ID=url.username,
        AWS_SECRET_ACCESS_KEY=url.password,
        AWS_REGION="us-east-1",
        AWS_ALLOW_HTTP="true",
    )


def new_prefix():
    if not (url := os.environ.get("FITSERVE_TEST_S3")):
        missing("S3 is absent: run this under .ci/with-stores, which sets FITSERVE_TEST_S3")
    return f"s3:/{urlsplit(url).path}/tests/{secrets.token_hex(8)}"


def new_database():
    name = f"test_{secrets.token_hex(8)}"
    with superuser() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        _databases.append(name)
        return connection.engine.url.set(database=name).render_as_string(hide_password=False)


def drop_databases():
    while _databases:
        with superuser() as connection:
            connection.exec_driver_sql(f"DROP DATABASE {_databases.pop()} WITH (FORCE)")


@contextmanager
def superuser():
    if not (url := os.environ.get("FITSERVE_TEST_POSTGRES")):
        missing("PostgreSQL is absent: set FITSERVE_TEST_POSTGRES to the URL of a superuser")
    with create_engine(url, isolation_level="AUTOCOMMIT", poolclass=NullPool).connect() as opened:
        yield opened


def new_stores():
    return {"storage_url": new_prefix(), "database_url": new_database()}


def stores_of(home):
    """The settings that put a home's data where this pass of the tests keeps it."""
    if SHARED and str(home) not in _stores_by_home:
        _stores_by_home[str(home)] = new_stores()
    return _stores_by_home.get(str(home), {})


def settings_of(home, **settings):
    from fitserve.service.settings import Settings

    return Settings(home=home, **stores_of(home) | settings)


def query(home, sql):
    url = stores_of(home).get("database_url", f"sqlite:///{home}/fitserve.db?timeout=60")
    with create_engine(url, poolclass=NullPool).connect() as connection:
        return [tuple(row) for row in connection.execute(text(sql.replace(":", r"\:")))]


def storage_of(home):
    from fitserve.service.storage import Storage

    return Storage.open(settings_of(home))


def stored_keys(home, folder=None):
    return {found["path"] for found in storage_of(home).objects.list(folder).collect()}
