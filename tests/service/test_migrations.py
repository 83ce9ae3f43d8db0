import subprocess

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from fitserve.service.app import create_app
from fitserve.service.database import Base
from fitserve.service.errors import UnavailableError
from fitserve.service.settings import Settings
from tests.servers import FITSERVE, environment


def test_migrations_build_the_tables_that_the_orm_describes(tmp_path, database_url):
    engine = create_app(Settings(home=tmp_path, database_url=database_url)).state.engine
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
    engine.dispose()


def test_database_of_a_newer_program_is_refused(tmp_path):
    with create_app(Settings(home=tmp_path)).state.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(UnavailableError, match="newer fitserve"):
        create_app(Settings(home=tmp_path))


def test_processes_can_migrate_at_once(tmp_path, database_url):
    env = environment(home=tmp_path, database_url=database_url)
    processes = [subprocess.Popen([FITSERVE, "migrate"], env=env) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]


def test_sqlite_file_gives_back_the_space_of_what_is_deleted(tmp_path):
    engine = create_app(Settings(home=tmp_path)).state.engine
    for statement in ["CREATE TABLE big AS SELECT zeroblob(5000000)", "DELETE FROM big"]:
        with engine.begin() as connection:
            connection.exec_driver_sql(statement)
    engine.dispose()
    assert (tmp_path / "fitserve.db").stat().st_size < 1_000_000
