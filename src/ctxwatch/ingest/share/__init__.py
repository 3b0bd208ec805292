"""Copies shared projects' runs from the local store to a team's, directly or through its server.

The team's store saves each copy's cursor in the same transaction as its events, so an
interruption loses and doubles nothing.
"""

from ctxwatch.ingest.share.link import sync_shares as sync_shares
from ctxwatch.ingest.share.thread import ShareThread as ShareThread
