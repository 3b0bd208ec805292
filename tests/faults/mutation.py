"""Ways to change a fuzzer's input."""

import json

ODD_VALUES = [
    *(None, True, False, -1, 0, 1, 999, 167_000, 2**31 - 1, 2**31, 2**63, 10**400, -(2**70)),
    *(1.5, 1e308, float("nan"), float("inf")),
    *("", " ", "x", "\0", "\ud800", "é語🎉", "\x1b[31m", "a/../b", "%s {0} ?", "1", "x" * 5_000),
    *("0001-01-01T00:00:00+23:59", "1970-01-01T00:00:00.001Z", "8999-12-31T23:59:59Z"),
    *("9999-12-31T23:59:59-23:59", '{"a":', '{"a":"\\ud800"}', "[" * 2_000),
    *([], [None], [1], [""], [[]], [{}], {}, {"": None}, {"type": []}, {"type": "text"}),
]
ODD_TEXTS = [
    *"\n\r\t\0 \\\"'`#,.:;=[]{}()<>|&$-é語🎉İ²\u2028\xa0\ufeff",
    "\r\n",
    "//",
    "/*",
    "\x1b[0m",
    "*/",
    "9" * 30,
]


def mutated(data, chance, donor=b""):
    """JSON Lines that mostly stay JSON, since a flipped byte seldom gets past the parser.

    `donor` is another input, whose values and lines may be borrowed.
    """
    lines = data.splitlines() or [b"{}"]
    pool = lines + donor.splitlines()
    for _ in range(chance.choice([1, 1, 2, 4, 8])):
        place, action = chance.randrange(len(lines)), chance.randrange(10)
        if action == 0:
            lines.insert(place, chance.choice(pool))
        elif action == 1 and len(lines) > 1:
            del lines[place]
        elif action == 2:
            lines.insert(chance.randrange(len(lines)), lines.pop(place))
        else:
            lines[place] = _with_other_value(lines[place], chance, chance.choice(pool))
    return b"\n".join(lines) + b"\n"


def spliced(data, chance, donor=b""):
    """Any bytes, with pieces replaced, repeated, or borrowed from `donor`."""
    for _ in range(chance.choice([1, 1, 2, 4])):
        start, lent = chance.randint(0, len(data)), chance.randint(0, len(donor))
        end = start + chance.choice([0, 1, 1, 4, 20])
        repeated = data[start:end] * chance.choice([2, 2, 2, 100])
        pieces = [
            b"",
            repeated,
            donor[lent : lent + chance.choice([1, 8, 40])],
            chance.randbytes(1),
        ]
        data = (
            data[:start] + chance.choice([*pieces, chance.choice(ODD_TEXTS).encode()]) + data[end:]
        )
    return data


def _with_other_value(line, chance, other):
    try:
        record, lent = json.loads(line), list(_places_in(json.loads(other)))
        holder, key = chance.choice(list(_places_in(record)))
        action = chance.randrange(10)
        if isinstance(value := holder[key], str) and chance.random() < _share_of_edits(value):
            edit = _with_other_value if value[:1] in "[{" else spliced
            inner = edit(value.encode(errors="replace"), chance, other)
            holder[key] = inner.decode(errors="replace")
        elif action == 0:
            del holder[key]
        elif action < 4 and lent:
            # Mostly of the same name: another call's id, another kind of record.
            source, name = chance.choice([each for each in lent if each[1] == key] or lent)
            holder[name if action == 1 and isinstance(holder, dict) else key] = source[name]
        else:
            holder[key] = chance.choice(ODD_VALUES)
        return json.dumps(record).encode()
    except (ValueError, IndexError, RecursionError):
        return line


def _share_of_edits(text):
    """How often a string is changed within, and not replaced. Some hold JSON themselves."""
    return 0.8 if text[:1] in ("[", "{") else 0.2


def _places_in(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places_in(value[key])
