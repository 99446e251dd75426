"""The texts that a version can put in a letter, laid out for counsel to approve."""

from typing import Any

from model_store import Version
from scarf_core.reasons.phrasebook import Phrasebook
from scarf_core.rule_reasons import RuleReasons


def reason_texts(version: Version) -> dict[str, Any]:
    """`counted` is None for a version of release 1.0, all of whose texts are then `others`."""
    phrasebook, counted = Phrasebook(version.model), version.validation.get("reasons")
    given = {(text["code"], text["text"]) for text in counted["texts"]} if counted else set()
    book = version.model.rulebook
    of_rules = RuleReasons(version.model, book).every_reason() if book else []
    reasons, features = of_rules + phrasebook.every_reason(), version.model.schema.features
    possible = dict.fromkeys((reason.code, reason.text) for reason in reasons)
    categories = {feature.name for feature in features if feature.kind == "category"}
    return {
        "counted": counted,
        "others": [said for said in possible if said not in given],
        "lenders": [
            {"reason": reason, "side": side, "is_category": reason.feature in categories}
            for reason, side in phrasebook.lender_texts()
        ],
    }
