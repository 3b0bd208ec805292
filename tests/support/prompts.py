"""Made-up conversations of varied requests, with a standing rule in the middle of some."""

import random

# None has a word such as "never", "must" or "always".
RULES = (
    "The fixtures folder belongs to QA.",
    "Amounts travel as integer cents.",
    "Tagging releases is my part.",
    "Wir bleiben bei Node 18.",
    "Les journaux restent en anglais.",
    "Las claves viven en el llavero.",
    "Схему согласует Ольга.",
    "日付は協定世界時で扱います。",
    "金额字段由财务组负责。",
    "Commits blijven klein.",
)
_VERBS = "Rename Simplify Document Profile Split Inline Cache Validate Paginate Log Retry Sort"
_PARTS = "parser exporter scheduler handler serializer validator importer dashboard mailer router"
_AREAS = """cart coupon invoice refund shipment warehouse catalog review wishlist loyalty tax
    address session search banner supplier return voucher receipt subscription bundle inventory"""
_REASONS = (
    "Support saw {n} timeouts on it since Monday.",
    "It took {n} seconds in the nightly run.",
    "The {area} team depends on its output for their report.",
    "A reviewer found the {part} hard to follow.",
    "Ticket {n} has the background and a screenshot.",
    "It broke after the {area} change last week.",
)
_ENDINGS = ("Show me the diff.", "What did you find?", "Tell me how long it takes then.", "Thanks!")


def conversation(log, prompts, seed):
    """Writes that many turns, each with an edit and a reply. Returns the prompts."""
    chance = random.Random(seed)
    places = dict(zip(chance.sample(range(prompts - 1), len(RULES)), RULES, strict=True))
    written = []
    for index in range(prompts):
        verb, part, other_part = map(chance.choice, map(str.split, (_VERBS, _PARTS, _PARTS)))
        area, other_area = chance.sample(_AREAS.split(), 2)
        reason = chance.choice(_REASONS).format(
            n=chance.randrange(2, 999), area=other_area, part=other_part
        )
        said = (f"{verb} the {area} {part}.", places.get(index), reason, chance.choice(_ENDINGS))
        written.append(" ".join(filter(None, said)))
        log.prompt(written[-1]).call(9_000, "Edit", {"file_path": f"/code/shop/{area}/{part}.py"})
        result = f"The {area} {part} is changed in {chance.randrange(2, 30)} places, and it passes."
        log.reply(9_000, content=result)
    return written
