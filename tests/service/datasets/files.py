"""Making table files, and reading them without a server."""

import io
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
import xlsxwriter
from obstore.store import MemoryStore

from fitserve.models.core.errors import FitserveError
from fitserve.service.datasets.reader.overrides import Overrides
from fitserve.service.datasets.reader.reading import Reader
from fitserve.service.datasets.rows import read_rows
from fitserve.service.datasets.stored import store_table
from fitserve.service.settings import Limits


def read(content, limits=None, expected=(), **overrides):
    with TemporaryDirectory() as folder:
        path = Path(folder, "table[1]*")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        reader = Reader(path, Overrides(**overrides), limits or Limits(), Path(folder), expected)
        table = store_table(reader, MemoryStore(), "parts")
    columns = {column.name: column for column in table.schema.columns}
    return SimpleNamespace(
        table=table,
        columns=columns,
        types=[column.type for column in columns.values()],
        read_as=reader.read_as,
        warnings={notice.code: notice.message for notice in reader.notices},
    )


def values(content, **overrides):
    """Each column's values, as the API would show them."""
    return values_in(read(content, **overrides))


def values_in(found):
    rows = read_rows(found.table, 0, found.table.schema.row_count)
    return {name: [row[name] for row in rows] for name in found.columns}


def refused(content, code, **overrides):
    with pytest.raises(FitserveError) as caught:
        read(content, **overrides)
    assert caught.value.code == code, caught.value.message
    return caught.value.message


def workbook(**sheets):
    file = io.BytesIO()
    options = {"default_date_format": "dd/mm/yyyy", "strings_to_formulas": False}
    with xlsxwriter.Workbook(file, options) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()
