"""The fork server imports this last, so that what every child would do first is done only once."""

import gc

from sqlalchemy.orm import configure_mappers

import fitserve.service.workers.child  # noqa: F401

configure_mappers()  # unpickling a job's rows needs them
# Or each child's first full collection would walk, and so copy, every object of every library.
gc.freeze()
