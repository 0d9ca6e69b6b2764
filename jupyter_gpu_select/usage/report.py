"""The ledger added up by notebook, device, day or month, in the JSON form that openapi.yaml states."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

from .ledger import Ledger
from .query import Query
from .rates import Rates
from .sheet import MIB, Row, Sheet
from .totals import Card, Tally

Json = dict[str, Any]


def report(ledger: Ledger, query: Query, rates: Rates, root: str | None = None) -> Json:
    """Notebooks under the folder `root` are named from there. With no rates, no field is about money."""
    return reports(ledger, query, [query.by], rates, root)[0]


def reports(
    ledger: Ledger, query: Query, groupings: Iterable[str], rates: Rates, root: str | None = None
) -> list[Json]:
    """The same period grouped in several ways, from one reading of the ledger."""
    since, until = (query.since or date.min).isoformat(), (query.until or date.max).isoformat()
    sheets, problems = ledger.read(since[:7], until[:7])
    for sheet in sheets:
        _trim(sheet, since, until)
    heading = {
        "since": query.since and since,
        "until": query.until and until,
        "simulated": ledger.simulated,
        "problems": problems,
    }
    money = {"currency": rates.currency} if rates else {}
    return [{"by": by} | heading | money | _table(sheets, by, rates, root) for by in groupings]


def _trim(sheet: Sheet, since: str, until: str) -> None:
    first = int(since[8:]) if sheet.month == since[:7] else 1
    last = int(until[8:]) if sheet.month == until[:7] else 31
    if (first, last) != (1, 31):
        kept = (
            (name, card, [r for r in rows if first <= r[0] <= last]) for name, card, rows in sheet.entries
        )
        sheet.entries = [entry for entry in kept if entry[2]]


def _table(sheets: Iterable[Sheet], by: str, rates: Rates, root: str | None) -> Json:
    rows, overall = list[Json](), dict[Card, Tally]()
    for key, cards in _groups(sheets, by).items():
        tallies = {card: _sum(group) for card, group in cards.items()}
        for card, tally in tallies.items():
            overall[card] = overall[card].plus(tally) if card in overall else tally
        name = key
        if by == "device":
            name = list(cards)[-1].title
        elif by == "notebook" and root:
            name = key.removeprefix(root.rstrip("/") + "/")
        rows.append({"key": key, "name": name} | _figures(tallies, rates))
    if by in ("day", "month"):
        rows.sort(key=lambda row: row["key"])
    else:
        rows.sort(key=lambda row: (-(row.get("cost") or 0), -row["held_seconds"], row["name"]))
    return {"rows": rows, "total": _figures(overall, rates)}


def _groups(sheets: Iterable[Sheet], by: str) -> Mapping[str, Mapping[Card, list[Row]]]:
    """Cards stay apart, as each has its price."""
    groups: defaultdict[str, defaultdict[Card, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for sheet in sheets:
        if by != "day":
            for name, card, rows in sheet.entries:
                groups[name if by == "notebook" else card.id if by == "device" else sheet.month][card] += rows
            continue
        days: defaultdict[Card, defaultdict[int, list[Row]]] = defaultdict(lambda: defaultdict(list))
        for _, card, rows in sheet.entries:
            of_card = days[card]
            for row in rows:
                of_card[row[0]].append(row)
        for card, of_card in days.items():
            for day, rows in of_card.items():
                groups[f"{sheet.month}-{day:02}"][card] += rows
    return groups


def _sum(rows: list[Row]) -> Tally:
    _, held, billed, busy, idle, work, energy, peak = zip(*rows, strict=True)
    return Tally(
        sum(held),
        sum(billed),
        sum(busy),
        sum(idle),
        sum(work),
        sum(filter(None, energy)) if energy.count(None) < len(rows) else None,
        max(filter(None, peak), default=0) * MIB if peak.count(None) < len(rows) else None,
    )


def _figures(tallies: Mapping[Card, Tally], rates: Rates) -> Json:
    total = Tally()
    for tally in tallies.values():
        total = total.plus(tally)
    seen = total.busy + total.idle
    unknown = total.held and not seen
    figures: Json = {
        "held_seconds": round(total.held, 1),
        "billed_seconds": round(total.billed, 1),
        "busy_seconds": None if unknown else round(total.busy, 1),
        "idle_seconds": None if unknown else round(total.idle, 1),
        "busy_share": round(100 * total.busy / seen, 1) if seen else None,
        "utilization": min(100, round(100 * total.work / seen, 1)) if seen else None,
        "memory_peak": total.peak,
        "energy": total.energy,
    }
    if not rates:
        return figures
    cost = rates.cost({card: tally.billed for card, tally in tallies.items()})
    return figures | {
        "cost": cost and round(cost, 6),
        "unpriced_seconds": round(sum(t.billed for card, t in tallies.items() if rates.of(card) is None), 1),
    }
