"""Groups of observations that bear on each other, and a cache of those that are in use."""

import os
import time
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple

import msgspec

from ctxwatch.core.events import Item, Run
from ctxwatch.formats.model_api.requests import encode
from ctxwatch.formats.otlp.content import Node, Sighting
from ctxwatch.formats.otlp.links import links_of
from ctxwatch.formats.otlp.observation import Observation
from ctxwatch.formats.otlp.window import Window
from ctxwatch.store import spans
from ctxwatch.store.database import Database
from ctxwatch.store.spans import GroupRow

# Each batch sorts its groups anew, so one that has grown to this is closed.
MAX_GROUP_SPANS = 20_000
_CACHED_ENTRIES = 40_000  # observations and nodes, of about a kilobyte each
_CACHED_S = 180  # after a group's latest span


class Written(NamedTuple):
    """What a series' run was last written from."""

    run: Run
    steps: int
    checksum: int  # of those steps


class Progress(NamedTuple):
    """A series as this process last wrote it."""

    steps: list[Observation]
    window: Window


_Body = tuple[Observation, dict[str, Node]]
_decode_body = msgspec.json.Decoder(_Body).decode
_decode_written = msgspec.json.Decoder(dict[str, Written]).decode
_decode_held = msgspec.json.Decoder(dict[str, Item]).decode


def key_of(*names: str) -> int:
    return int.from_bytes(sha256("\0".join(names).encode(errors="replace")).digest()[:8]) >> 1


def random_key() -> int:
    return int.from_bytes(os.urandom(8)) >> 1


def as_json(value: object) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeError:  # a name within JSON may hold half a surrogate pair
        return bytes(encode(msgspec.to_builtins(value))).decode()


class Group:
    def __init__(self, group_id: int) -> None:
        self.id, self.revision = group_id, 0
        self.cached_at = 0.0
        self.observations: dict[str, Observation] = {}
        self.nodes: dict[str, Node] = {}
        self.written: dict[str, Written] = {}  # by the name of its series, as is `progress`
        self.progress: dict[str, Progress] = {}
        self.held: dict[str, Item] = {}  # by digest, the text of tools whose call has yet to come

    @classmethod
    def load(cls, db: Database, row: GroupRow) -> "Group":
        group = cls(row.id)
        try:
            for observation, nodes in map(_decode_body, spans.bodies(db, row.id)):
                group.observations[observation.id] = observation
                group.nodes |= nodes
            group.written = _decode_written(row.written)
        except ValueError:
            db.repair("a row is garbled")
        return group

    @property
    def entries(self) -> int:
        return len(self.observations) + len(self.nodes)

    def add(self, sighting: Sighting) -> str:
        """Returns the body to store: the observation, and the nodes that it brings."""
        observation, nodes = sighting.observation, sighting.new_nodes(self.nodes)
        self.observations[observation.id] = observation
        self.nodes |= nodes
        return as_json((observation, nodes))

    def absorb(self, other: "Group") -> None:
        self.observations |= other.observations
        self.nodes |= other.nodes
        self.held |= other.held
        self.progress = other.progress | self.progress
        # If both have a name, the other's run gets one that no series has, and so is retired.
        for name, written in other.written.items():
            self.written[f"{name} {other.id}" if name in self.written else name] = written

    def row(self, expires_at: int | None) -> GroupRow:
        self.revision = random_key()
        held, self.held = as_json(self.held), {}
        return GroupRow(self.id, self.revision, as_json(self.written), held, expires_at)


class GroupCache:
    """A group is taken out while it changes, so a transaction that fails leaves nothing stale."""

    def __init__(self) -> None:
        self._groups: dict[int, Group] = {}
        self._entries = 0

    def take(self, db: Database, row: GroupRow) -> Group:
        group = self._groups.pop(row.id, None)
        self._entries -= group.entries if group else 0
        if group is None or group.revision != row.revision:
            group = Group.load(db, row)
        try:
            group.held = _decode_held(row.held)  # never cached: `forget` and `prune` empty it
        except ValueError:
            db.repair("a row is garbled")
        return group

    def put(self, groups: Iterable[Group]) -> None:
        now = time.monotonic()
        for group in groups:
            self._groups[group.id], group.cached_at = group, now
            self._entries += group.entries
        while len(self._groups) > 1:
            oldest = next(iter(self._groups.values()))
            if self._entries <= _CACHED_ENTRIES and oldest.cached_at > now - _CACHED_S:
                break
            self._entries -= self._groups.pop(oldest.id).entries


class Cluster(NamedTuple):
    """New sightings that are linked, with the links that they offer and the groups they join."""

    sightings: list[Sighting]
    offers: set[int]
    groups: list[int]


def clusters_of(db: Database, member: str, sightings: Sequence[Sighting]) -> list[Cluster]:
    """The member's name is part of every link, so no span can join another's group."""
    links = [links_of(each.observation) for each in sightings]
    keys = {link: 0 for each in links for link in (*each.offers, *each.seeks)}
    keys = {link: key_of(member, link) for link in keys}
    sought = {keys[link] for each in links for link in each.seeks}
    # The nodes to join: a sighting is its index, and a stored group its negated id less one.
    offered: dict[int, list[int]] = {}
    for key, group in spans.linked(db, list(sought)):
        offered.setdefault(key, []).append(~group)
    for index, each in enumerate(links):
        for link in each.offers:
            offered.setdefault(keys[link], []).append(index)
    parents: dict[int, int] = {}

    def root(node: int) -> int:
        while (parent := parents.setdefault(node, node)) != node:
            parents[node] = node = parents[parent]
        return node

    for index, each in enumerate(links):
        for link in each.seeks:
            if others := offered.get(keys[link]):
                for other in others:
                    parents[root(other)] = root(index)
                del others[1:]  # they are all one now
    clusters: dict[int, Cluster] = {}
    for index, sighting in enumerate(sightings):
        cluster = clusters.setdefault(root(index), Cluster([], set(), []))
        cluster.sightings.append(sighting)
        cluster.offers.update(keys[link] for link in links[index].offers)
    for node in [node for node in parents if node < 0]:
        clusters[root(node)].groups.append(~node)
    return list(clusters.values())
