"""One file of the ledger, as bytes. Each line stands alone, so a torn one loses nothing else. Pure."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from .totals import UNKNOWN_CARD, Card, Tally, Totals, add

FORMAT = 1
MIB = 2**20

# The day of the month, then a Tally's fields, with the peak in MiB.
Row = list[Any]

_NUMBER = rb"[0-9]{1,15}(?:\.[0-9]{1,3})?"
_ROW = rb",\[(?:[12][0-9]?|3[01]?|[4-9])(?:,%b){5},(?:%b|null),(?:[0-9]{1,12}|null)\]" % (_NUMBER, _NUMBER)
# Checking a year's numbers one by one would take longer than the rest of a report.
_ENTRY = re.compile(rb'\["[^"\\]*(?:\\.[^"\\]*)*",[0-9]{1,9}(?:%b)+\]\r?' % _ROW)


class NewerFormat(Exception):
    pass


@dataclass
class Sheet:
    month: str  # YYYY-MM
    entries: list[tuple[str, Card, list[Row]]] = field(default_factory=list)
    merged: set[str] = field(default_factory=set)  # the day files that it has taken in
    torn: int = 0  # lines

    def totals(self) -> Totals:
        totals: Totals = {}
        for name, card, rows in self.entries:
            for day, *numbers, peak in rows:
                tally = Tally(*numbers)._replace(peak=peak and peak * MIB)
                add(totals, {(f"{self.month}-{day:02}", name, card): tally})
        return totals


def encode(totals: Totals, merged: Iterable[str] = ()) -> bytes:
    """The days must be of one month."""
    cards: dict[Card, int] = {}
    entries: dict[tuple[str, int], list[Row]] = {}
    for (day, name, card), tally in totals.items():
        energy = None if tally.energy is None else round(tally.energy)
        row = [int(day[8:]), *map(_tenths, tally[:5]), energy, tally.peak and -(-tally.peak // MIB)]
        entries.setdefault((name, cards.setdefault(card, len(cards))), []).append(row)
    lines: list[object] = [{"format": FORMAT}, *({"merged": name} for name in sorted(merged))]
    lines += ({"card": number, **card._asdict()} for card, number in cards.items())
    lines += ([*key, *rows] for key, rows in entries.items())
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines).encode()


def decode(month: str, data: bytes) -> Sheet:
    """Raises NewerFormat, and nothing else."""
    sheet, cards = Sheet(month), dict[int, Card]()
    for line in data.split(b"\n"):
        try:
            if _ENTRY.fullmatch(line):
                name, number, *rows = json.loads(line)
                sheet.entries.append((name, cards.get(number, UNKNOWN_CARD), rows))
            elif line.strip():
                _read_note(json.loads(line), sheet, cards)
        except (ValueError, RecursionError):
            sheet.torn += 1
    return sheet


def _read_note(note: object, sheet: Sheet, cards: dict[int, Card]) -> None:
    match note:
        case {"format": int(version)}:
            if version > FORMAT:
                raise NewerFormat(version)
        case {"merged": str(name)}:
            sheet.merged.add(name)
        case {
            "card": int(number),
            "id": str(id_),
            "label": str(label),
            "name": str(name),
            "short_name": str(short_name),
            "parent_id": str() | None as parent_id,
            "parent_name": str() | None as parent_name,
            "fraction": float() | int() | None as fraction,
        } if 0 <= (fraction or 0) <= 1:
            cards[number] = Card(id_, label, name, short_name, parent_id, parent_name, fraction)
        case _:
            raise ValueError(note)


def _tenths(seconds: float) -> float:
    rounded = round(float(seconds), 1)
    return int(rounded) if rounded.is_integer() else rounded
