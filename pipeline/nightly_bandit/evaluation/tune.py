"""`tune`: search settings on some days, and confirm the winner on later ones."""

import json
from collections.abc import Mapping, Sequence
from datetime import date
from itertools import product
from typing import Any

from nightly_bandit.config.days import window_of
from nightly_bandit.config.settings import ModelSettings, Settings
from nightly_bandit.errors import BadData
from nightly_bandit.evaluation.evidence import COLUMNS, Evidence
from nightly_bandit.evaluation.offpolicy import CONFIGURED
from nightly_bandit.evaluation.period import Period, choose_days
from nightly_bandit.evaluation.results import TriedSettings, Tuning
from nightly_bandit.store import Store
from nightly_bandit.training.baselines import POLICIES
from nightly_bandit.warehouse import History, Warehouse
from nightly_bandit.warehouse.history import Progress, quietly

Changes = Mapping[str, Any]

_WINDOWS = [7, 14, 28]
_GRID = [
    {"kind": kind, "ridge": ridge, "window_days": days}
    for kind, ridge, days in product(["hybrid", "disjoint"], [None, 10.0, 100.0], _WINDOWS)
]
_KEYS = {"kind", "window_days", "alpha", "ridge"}
_DEFAULTS = ModelSettings().model_dump(include=_KEYS)
# A day's logs show what exploring costs, and nothing of what it teaches: left alone, the search
# would always pick whatever explores least. This is the part of the defaults' share that must stay.
_LEAST_EXPLORATION = 0.8


def tune(
    settings: Settings,
    first: date | None = None,
    last: date | None = None,
    progress: Progress = quietly,
) -> Tuning:
    """Writes nothing."""
    current = settings.model.model_dump(include=_KEYS)
    longest = _with(settings, {"window_days": max(*_WINDOWS, settings.model.window_days)})
    with Warehouse(longest) as warehouse:
        history = History.of(warehouse, Store(settings.store_url), progress)
        period = Period(history)
        days = list(period.sound(choose_days(history, first, last)))
        if len(days) < 2:
            raise BadData(
                f"Only {days[0]} has sound logs, and tuning needs days to search on and later days "
                "to confirm on. Give an earlier --from, or wait."
            )
        searched = days[: -(len(days) // 2)]
        later = days[len(searched) :]
        begun = history.logs(window_of(days[0], longest))[0].day
        candidates = _candidates(current, history_days=(searched[-1] - begun).days)
        tried, notes = _try(period, searched, settings, candidates)
        best = next((t for t in tried if t.explores_enough and _is_ahead(t)), None)
        confirmation = None
        if best:
            (confirmed,), more_notes = _try(period, later, settings, [best.model])
            confirmation = confirmed.gain
            notes += more_notes
    lines = None
    if best and confirmation and confirmation.verdict == "better":
        lines = _section(_with(settings, best.model).model)
    return Tuning(
        recommendation="change" if lines else "keep",
        lines=lines,
        searched=searched,
        confirmed_on=later,
        trials=tried,
        winner=best.model if best else None,
        confirmation=confirmation,
        days_left_out=period.left_out,
        notes=list(dict.fromkeys(notes)),
    )


def _describe(model: Changes) -> str:
    return ", ".join(f"{key} {value}" for key, value in model.items() if value is not None)


def _candidates(current: Changes, history_days: int) -> list[Changes]:
    """The defaults, then those that change least, which so win ties."""
    grid = [_DEFAULTS | point for point in _GRID]
    grid += [{**current, "window_days": days} for days in _WINDOWS]
    grid.sort(key=lambda each: sum(each[key] != current[key] for key in _KEYS))
    distinct: dict[str, Changes] = {}
    for each in (current, _DEFAULTS, *grid):  # windows longer than the logs are all the same
        name = _describe({**each, "window_days": min(each["window_days"], history_days)})
        distinct.setdefault(name, each)
    return list(distinct.values())[1:]


def _try(
    period: Period, days: Sequence[date], settings: Settings, candidates: Sequence[Changes]
) -> tuple[list[TriedSettings], list[str]]:
    named = {_describe(changes): changes for changes in candidates}
    rivals = {name: (POLICIES[CONFIGURED], _with(settings, each)) for name, each in named.items()}
    evidence = Evidence(period.history, days, settings, rivals)
    evidence.gather(period.read(days, COLUMNS))
    if refusal := evidence.refusal:
        raise refusal
    visits = evidence.scores.values[CONFIGURED].visits
    share = {name: planned / visits for name, planned in evidence.scores.exploring.items()}
    by_default = share.get(_describe(_DEFAULTS), share[CONFIGURED])
    least = min(share[CONFIGURED], _LEAST_EXPLORATION * by_default)
    tried = [
        TriedSettings(
            model=dict(changes),
            gain=evidence.compare(name, rival_first=True),
            exploration_share=share[name],
            explores_enough=share[name] >= least - 1e-9,
        )
        for name, changes in named.items()
    ]
    # About one standard error below the estimate, so that a wild one does not win by luck.
    tried.sort(key=lambda t: (not _is_ahead(t), -round(t.gain.value + t.gain.low, 12)))
    return tried, evidence.notes


def _is_ahead(tried: TriedSettings) -> bool:
    return tried.gain.value > 1e-12


def _with(settings: Settings, changes: Changes) -> Settings:
    return settings.model_copy(update={"model": settings.model.model_copy(update=changes)})


def _section(model: ModelSettings) -> str:
    lines = ["[model]"]
    for key, value in model.model_dump().items():
        if key != "exclude_days":
            lines.append(f"# {key} is unset" if value is None else f"{key} = {json.dumps(value)}")
        elif value:
            lines.append(f"{key} = [{', '.join(map(str, value))}]")
    return "\n".join(lines)
