"""Tell quantities from codes, keys, personal details and free text, by a column's name and its values.

Values alone cannot tell a subject's number from a count, so a name settles such cases. It never overrules values
that plainly are something else: `patient` as yes and no is a label.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

Found = Literal["number", "label", "key", "personal", "text"]

FEW_LEVELS = 10  # so few short values, each repeated, are labels under almost any name
COMMON = 20  # rows for each level, from which a model can learn the level itself
FREE_TEXT_LENGTH = 40
FEWEST_NUMBERED = 30  # a shorter run of whole numbers is too often a quantity
# Correlations with another column, from which a run of numbers, or a set of them, is a quantity.
RUN_FOLLOWS, SET_FOLLOWS = 0.9, 0.3


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


IDS = _words("id ids uid uuid guid pid mrn seqn identifier idno")
NUMBERING = _words("no nr num number index idx row rownames obs case key serial code ref unnamed")
PEOPLE = _words(
    "subject subj patient participant respondent record person individual customer client user student pupil "
    "employee member household child player owner author doctor contact mother father"
)
CODES = _words("code zip zipcode postcode postal plz fips sku icd naics sic isbn ean upc cep")
NAMES = _words("surname forename firstname lastname fullname fname lname nickname username nachname vorname apellido")
NAME_PARTS = _words("first last full given family middle maiden") | PEOPLE
CONTACTS = _words("address street phone telephone tel mobile fax email mail ssn passport iban adresse telefon")
REMARKS = _words(
    "remark remarks comment comments note notes memo feedback description text narrative bemerkung kommentar"
)
QUANTITIES = _words(
    "x y z t n time timestamp epoch date year yr month week day hour minute second step period age dose rank count "
    "total amount price cost income salary revenue sales population size weight height length depth score temp"
)
PERSONAL_VALUE = "|".join(
    [
        r"[^@\s]+@[^@\s]+\.\w+",  # an e-mail address
        r"\+\d[\d ()./-]{7,}|\(?\d{2,5}\)?[ -]\d{3,4}[ -]\d{3,4}|0\d{2,4}[ /-]\d{5,8}",  # a telephone number
        r"\d+\w?,? [\w .'-]+ (?i:st|street|rd|road|ave|avenue|lane|ln|drive|dr|way|close|blvd|court)\b.*",
    ]
)
FULL_NAME = r"(?:[A-Z][\w'.-]*,? ){1,2}[A-Z][a-z][\w'-]*"


def words_of(name: object) -> list[str]:
    """`RespondentID` gives respondent and id, and so does `respondentid`."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", str(name))]
    return [
        part for word in words for part in ([word[:-2], "id"] if word[:-2] in PEOPLE and word[-2:] == "id" else [word])
    ]


@dataclass(frozen=True)
class Observed:
    """A column's observed values, in the order of their rows, as whole numbers or as text."""

    name: object
    cells: pd.Series
    blank_share: float

    @cached_property
    def words(self) -> list[str]:
        return words_of(self.name)

    @cached_property
    def counts(self) -> pd.Series:
        return self.cells.value_counts().loc[lambda counts: counts > 0]

    @property
    def levels(self) -> int:
        return len(self.counts)

    @property
    def rows_a_level(self) -> float:
        return len(self.cells) / self.levels

    @property
    def in_blocks(self) -> bool:
        """Whether each value's rows stand together, as a subject's visits do."""
        codes = pd.factorize(self.cells)[0]
        return np.count_nonzero(np.diff(codes)) < self.levels

    def named(self, words: frozenset[str]) -> bool:
        """By the name's last word, which in English is what it is about."""
        return bool(self.words) and self.words[-1] in words

    @property
    def names_a_person(self) -> bool:
        """`subject`, `patient_id` or `customer no`."""
        about = [word for word in self.words if word not in IDS | NUMBERING]
        return bool(about) and about[-1] in PEOPLE and self.words[0] not in NUMBERING

    @property
    def names_an_id(self) -> bool:
        return self.named(IDS) or self.words[:1] == ["id"]


def role_of_whole_numbers(seen: Observed, follows: Callable[[], float]) -> Found:
    """`follows` gives the column's strongest rank correlation with another, beyond chance."""
    if seen.levels < 3 or seen.cells.min() < 0:
        return "number"
    distinct = np.sort(seen.counts.index.to_numpy(float))
    shortest, longest = (len(str(int(end))) for end in distinct[[0, -1]])
    if seen.named(CONTACTS) and shortest >= 6:
        return "personal"
    even = seen.counts.iloc[0] < 0.15 * len(seen.cells)
    if seen.names_a_person and (seen.named(IDS) or seen.in_blocks or (seen.levels > FEW_LEVELS and even)):
        return "key"
    if seen.names_an_id:
        return "label" if seen.rows_a_level >= COMMON else "key"
    if seen.named(CODES):
        return "label" if seen.rows_a_level >= 2 or seen.levels <= FEW_LEVELS else "key"
    if QUANTITIES.intersection(seen.words) or str(seen.name).isdecimal():
        return "number"
    if seen.rows_a_level == 1:
        numbering = seen.named(NUMBERING) or not seen.words
        run = np.median(np.diff(distinct)) == 1 and (seen.levels >= FEWEST_NUMBERED or numbering)
        serial = shortest == longest >= (5 if numbering else 8) and seen.levels > FEW_LEVELS
        return "key" if (run or serial) and (numbering or follows() < RUN_FOLLOWS) else "number"
    if seen.levels > 2 * FEW_LEVELS and seen.rows_a_level >= 2 and seen.in_blocks:
        return "key" if follows() < SET_FOLLOWS else "number"
    # Codes are long, repeat, lie apart and are not round; a dose or a price is round, or moves with other columns.
    repeats = (seen.counts == 1).sum() <= 0.05 * len(seen.cells) and seen.rows_a_level >= 5
    apart = np.median(np.diff(distinct)) > 3 and shortest >= 3 and (distinct % 25 > 0).mean() > 0.5
    irregular = np.gcd.reduce(np.diff(distinct).clip(0, 2**62).astype(np.int64)) < np.median(np.diff(distinct)) / 3
    return "label" if repeats and apart and irregular and follows() < SET_FOLLOWS else "number"


def role_of_text(seen: Observed) -> Found:
    texts = pd.Series(seen.counts.index[:1_000].astype(str), dtype=object)  # Python's patterns, which know Unicode
    few = seen.levels <= FEW_LEVELS
    if _is_personal(seen, texts):
        return "personal"
    words = texts.str.split().str.len()
    plain_labels = few and words.max() <= 2 and seen.blank_share < 0.5
    sentences = words.mean() >= 3 and (texts.str.contains(r"[.!?;]").mean() >= 0.5 or (seen.counts == 1).mean() >= 0.5)
    if (seen.named(REMARKS) and not plain_labels) or (sentences and seen.blank_share > 0.5):
        return "text"
    if (seen.counts == 1).sum() > len(seen.cells) / 2 and (not few or texts.str.len().mean() > FREE_TEXT_LENGTH):
        return "text" if words.mean() >= 3 else "key"
    numbered = texts.str.contains(r"\d").mean() > 0.9
    if seen.names_a_person and seen.levels >= 3 and (numbered or seen.levels > 2 * FEW_LEVELS):
        return "key"
    many_small = not few and seen.rows_a_level < COMMON
    return "key" if many_small and (seen.names_an_id or (numbered and seen.in_blocks)) else "label"


def _is_personal(seen: Observed, texts: pd.Series) -> bool:
    if seen.named(NAMES) or (seen.words[-1:] == ["name"] and NAME_PARTS.intersection(seen.words)):
        return True
    if texts.str.fullmatch(PERSONAL_VALUE).mean() > 0.6:
        return True
    if CONTACTS.intersection(seen.words) and (seen.levels > FEW_LEVELS or texts.str.contains(r"[\d@]").mean() > 0.5):
        return True
    full_names = texts.str.fullmatch(FULL_NAME).mean() > 0.9
    if seen.words == ["name"] or seen.names_a_person:
        return bool(full_names or (seen.words == ["name"] and seen.rows_a_level < COMMON))
    return bool(full_names and seen.levels > FEW_LEVELS and seen.rows_a_level < COMMON)
