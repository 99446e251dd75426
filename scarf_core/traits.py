"""Which columns look like a protected trait, by their names and their values."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np

from scarf_core import trait_words as known
from scarf_core.arrays import Floats
from scarf_core.errors import SettingsError
from scarf_core.features.encoding import Encoder
from scarf_core.rules.formulas import Formulas
from scarf_core.schema import Schema
from scarf_core.spelling import MISSING_WORDS, name_key
from scarf_core.trait_words import plain_words

YOUNGEST, OLDEST = 15, 105  # the bounds on the middle eight tenths of applicants' ages
MOST_BANDS, MOST_LEVELS, FEWEST_POSTCODES = 8, 60, 10
# The United States' when masked or long, Britain's, Canada's, and those with a hyphen or letters.
_POSTCODE = re.compile(
    r"\d{5}-\d{3,4}|\d{3}xx|[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d"
    r"|\d\d-\d{3}|\d{3}-\d{4}|\d{4} ?[a-z]{2}"
)
_ENDINGS = [word for word in known.FILLERS | known.BANDS if len(word) > 2 or word == "cd"]
_INITIALS = {"fm": known.SEX, "dms": known.MARITAL, "dmsw": known.MARITAL}


class ColumnSample(NamedTuple):
    """A column's categories in `text_key` spelling, or else some of its numbers."""

    name: str
    levels: Collection[str] = ()
    numbers: Floats = np.empty(0)


def find_traits(columns: Sequence[ColumnSample]) -> dict[str, str]:
    """The trait that each column looks like, for those that look like one."""
    names = {column.name: plain_words(column.name) for column in columns}
    # Beside group_hispanic, group_white is a race too.
    one_hots = {
        (known.VALUES[word], rest)
        for words in names.values()
        for word, rest in _each_with_the_rest(words)
        if word in known.VALUES
    }
    found = {}
    for column in columns:
        words = names[column.name]
        trait = _by_name(column, words, one_hots) or _by_levels(column.levels, words)
        if trait:
            found[column.name] = trait
    return found


def traits_in_use(schema: Schema, encoder: Encoder) -> tuple[str, ...]:
    """The features that look like a protected trait, and were not allowed by name."""
    found = find_traits(list(_feature_samples(schema, encoder)))
    return tuple(name for name in found if name not in schema.allowed_traits)


def sensitive_columns(schema: Schema, encoder: Encoder) -> frozenset[str]:
    """Those that are protected, look like a trait that was not allowed, or are derived from one.

    A version keeps no values of a column that it ignores, so only that column's name can tell.
    """
    samples = {name: ColumnSample(name) for name in schema.columns}
    for feature in schema.rule_inputs:
        levels, numbers = (*feature.levels, *feature.rule_levels), np.array(feature.known_numbers)
        samples[feature.name] = ColumnSample(feature.name, levels, numbers)
    samples |= {sample.name: sample for sample in _feature_samples(schema, encoder)}
    settled = {*schema.allowed_traits, schema.target, schema.amount, schema.loss}
    found = {*schema.protected, *(find_traits(list(samples.values())).keys() - settled)}
    behind = Formulas(schema).inputs
    return frozenset(found.union(name for name in behind if behind[name] & found))


def withheld_columns(schema: Schema, encoder: Encoder) -> frozenset[str]:
    """The sensitive columns, and those from which a sensitive derived field is made."""
    sensitive, behind = sensitive_columns(schema, encoder), Formulas(schema).inputs
    modelled, withheld = {feature.name for feature in schema.model_inputs}, set(sensitive)
    for name in sensitive & behind.keys():
        # In income / age the trait is the age. The income is a feature, and gives nothing away.
        withheld |= behind[name] - modelled if behind[name] & sensitive else behind[name]
    return frozenset(withheld.union(name for name in behind if behind[name] & withheld))


def _feature_samples(schema: Schema, encoder: Encoder) -> Iterator[ColumnSample]:
    # A number's scores are normal, so normal draws give back its distribution in training.
    draws = np.random.default_rng(0).normal(size=1000)
    for at, feature in enumerate(schema.features):
        knots, scores = encoder.knots_of(at)
        if feature.kind == "category":
            yield ColumnSample(feature.name, feature.levels)
        else:
            nearest = np.searchsorted((scores[1:] + scores[:-1]) / 2, draws)
            yield ColumnSample(feature.name, numbers=knots[nearest])


def refuse_protected(schema: Schema, names: Iterable[str], asked_by: str) -> None:
    """For a setting that takes only features."""
    features = {feature.name for feature in schema.features}
    protected = {name_key(name): name for name in schema.protected}
    for name in names:
        if name not in features and (column := protected.get(name_key(name))):
            raise SettingsError(
                f"{asked_by} names {column!r}, which is protected and so is not a feature. Remove "
                "it there. If the law lets you use it, give it to --allow-trait, and not to "
                "--protected."
            )


def names_an_age(name: str) -> bool:
    words = plain_words(name)
    return bool(known.AGES & _terms(words)) or _has_stem(words, known.AGE_STEMS)


def _by_name(
    column: ColumnSample, words: list[str], one_hots: set[tuple[str, tuple[str, ...]]]
) -> str | None:
    terms = _terms(words)
    has_values = len(column.levels) + len(column.numbers) > 0  # or verified_dob may be the date
    if terms & known.CHECKS and ((has_values and _is_flag(column)) or _measures_a_stay(words)):
        return None
    if names_an_age(column.name) and _is_a_persons_age(column, words):
        return known.AGE
    named = [trait for stem, trait in known.STEMS.items() if _has_stem(words, [stem])]
    named += [known.NAMES[term] for term in sorted(terms) if term in known.NAMES]
    if named:
        is_product = terms & known.PRODUCTS and named[0] in (known.MARITAL, known.HEALTH)
        return None if is_product and "marital" not in terms else named[0]
    # These are titles as categories, but in a name they are a missed payment or a ratio.
    for term in sorted(terms - {"mr", "mrs", "miss"}):
        if term in known.VALUES:
            return known.VALUES[term]
    for word, rest in _each_with_the_rest(words):
        trait = known.AMBIGUOUS_VALUES.get(word)
        if trait and (not rest or (trait, rest) in one_hots) and _is_flag(column):
            return trait
    return None


def _by_levels(levels: Collection[str], name: list[str]) -> str | None:
    if len(levels) >= FEWEST_POSTCODES:
        fitting = sum(_POSTCODE.fullmatch(level) is not None for level in levels)
        if fitting >= max(FEWEST_POSTCODES, 0.9 * len(levels)):
            return known.POSTCODE
    if len(levels) > MOST_LEVELS:
        return None
    answers = sorted(set(levels) - MISSING_WORDS - known.NO_ANSWERS - {""})
    may_be_ambiguous = known.LOOKALIKES.isdisjoint(name)
    if may_be_ambiguous and (trait := _INITIALS.get("".join(answers))):
        return trait
    spelt = [plain_words(answer) for answer in answers]
    clear = [{known.VALUES.get(term) for term in _terms(words)} for words in spelt]
    ambiguous = [known.AMBIGUOUS_VALUES.get("".join(words)) for words in spelt]
    for trait in dict.fromkeys(known.VALUES.values()):
        count = sum(
            trait in sure or trait == maybe for sure, maybe in zip(clear, ambiguous, strict=True)
        )
        if any(trait in sure for sure in clear):
            if count >= max(min(2, len(answers)), len(answers) / 3):
                return trait
        elif may_be_ambiguous and count == len(answers) >= 2:
            return trait
    return None


def _is_a_persons_age(column: ColumnSample, words: list[str]) -> bool:
    if _ages_a_thing(words):
        return False
    numbers = column.numbers[np.isfinite(column.numbers)]
    if column.levels:  # bands, such as 18-25
        numbers = np.array(re.findall(r"\d{1,6}", " ".join(column.levels)), float)
    distinct = np.unique(numbers)
    # Zero, small negatives and 999 stand for a gap. Some tables count days before the application.
    ages = np.abs(numbers[((numbers > 0) & (numbers != 999)) | (numbers < -999)])
    # Among the different values, any other placeholder is a rare one.
    for sample in (ages, np.unique(ages)) if len(ages) else ():
        low, high = np.quantile(sample, [0.1, 0.9], method="higher" if column.levels else "nearest")
        if any(YOUNGEST * unit <= low and high <= OLDEST * unit for unit in (1, 12, 365)):
            return True
    if column.levels:
        return not re.search(r"\d ?(m|mo|months?|d|days?)\b", " ".join(column.levels))
    is_scaled = (distinct % 1).any() and np.abs(distinct).max() < MOST_BANDS
    return bool(_terms(words) & known.BANDS or len(distinct) <= MOST_BANDS or is_scaled)


def _ages_a_thing(words: list[str]) -> bool:
    """As in account_age and age_oldest, but not in card_holder_age or age_at_account_opening."""
    subject = set(takewhile(lambda word: word not in ("at", "on"), words))
    if words[-1] in known.PERSONS:
        return False
    if any(person in known.PERSONS and age in known.AGES for person, age in pairwise(words)):
        return False
    return bool(subject & known.THINGS or ("oldest" in subject and not subject & known.PERSONS))


def _measures_a_stay(words: list[str]) -> bool:
    """As in months_at_postcode, but not in age_in_years_at_application."""
    return "at" in words and known.AGES.isdisjoint(words)


def _is_flag(column: ColumnSample) -> bool:
    answers = set(column.levels) - MISSING_WORDS - {""}
    return len(answers or np.unique(column.numbers[column.numbers >= 0])) <= 2


def _terms(words: list[str]) -> set[str]:
    """Words, phrases of up to three, and what is left of a word such as custage or sexcode."""
    terms = {"".join(words[at : at + size]) for at in range(len(words)) for size in (1, 2, 3)}
    for word in words:
        terms.update(word.removeprefix(person) for person in known.PERSONS if len(person) > 3)
        terms.update(word.removesuffix(filler) for filler in _ENDINGS)
    return terms


def _has_stem(words: list[str], stems: Iterable[str]) -> bool:
    return any(stem in word for stem in stems for word in words)


def _each_with_the_rest(words: list[str]) -> Iterator[tuple[str, tuple[str, ...]]]:
    for word in words:
        yield word, tuple(other for other in words if other != word and other not in known.FILLERS)
