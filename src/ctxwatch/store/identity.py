"""The random id by which a text index or a queue's job knows its store."""

import os

from ctxwatch.store.database import Database


def identity_of(db: Database) -> str:
    query = "SELECT id FROM identity"
    if db.value(query) is None:
        with db.writing("identity"):
            if db.value(query) is None:
                db.execute("INSERT INTO identity VALUES (?)", [os.urandom(16).hex()])
    return str(db.value(query))
