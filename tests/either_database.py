"""`db` is an empty database, once in mongomock and once on a real server."""

import mongomock
import pytest
from mongomock.aggregate import _Parser
from mongomock.collection import BulkOperationBuilder

from mdts_workflows.database.connection import connect


def _complete_mongomock(monkeypatch):
    """It lacks array literals, `$type`, and a keyword that pymongo now passes to bulk writes."""
    parse, add_update = _Parser.parse, BulkOperationBuilder.add_update

    def parse_more(parser, expression):
        if isinstance(expression, list):
            return [parse_more(parser, {"$ifNull": [each, None]}) for each in expression]
        if isinstance(expression, dict) and "$type" in expression:
            found = parse(parser, expression["$type"])
            return {list: "array", dict: "object"}.get(type(found), "other")
        return parse(parser, expression)

    def add_unsorted(builder, *arguments, sort=None, **keywords):
        return add_update(builder, *arguments, **keywords)

    monkeypatch.setattr(_Parser, "parse", parse_more)
    monkeypatch.setattr(BulkOperationBuilder, "add_update", add_unsorted)


@pytest.fixture(params=["mongomock", "server"])
def db(request, monkeypatch):
    if request.param == "mongomock":
        _complete_mongomock(monkeypatch)
        yield mongomock.MongoClient().campaigns
    else:
        with connect(request.getfixturevalue("launchpad_file")) as database:
            yield database.db
