"""`evaluate`: the configured policy against the logged one and the baselines."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from nightly_bandit.config.settings import Settings
from nightly_bandit.evaluation.estimators import ESTIMATORS, IPS, Tally
from nightly_bandit.evaluation.evidence import COLUMNS, Evidence
from nightly_bandit.evaluation.intervals import Interval
from nightly_bandit.evaluation.offpolicy import CONFIGURED, LOGGED, OffPolicy
from nightly_bandit.evaluation.period import Period, choose_days
from nightly_bandit.evaluation.replay import Replay
from nightly_bandit.evaluation.results import Estimate, Evaluation
from nightly_bandit.evaluation.variants import Variants
from nightly_bandit.store import Store
from nightly_bandit.training.baselines import POLICIES, RANKER_FIRST
from nightly_bandit.warehouse import History, Warehouse
from nightly_bandit.warehouse.history import Progress, quietly

_SAME_POLICY = 0.999  # its weights are then all but equal


def evaluate(
    settings: Settings,
    first: date | None = None,
    last: date | None = None,
    progress: Progress = quietly,
    split_by_visit: bool = False,
) -> Evaluation:
    """Writes nothing. With `split_by_visit`, live variants are compared without `reader_id`."""
    with Warehouse(settings) as warehouse:
        history = History.of(warehouse, Store(settings.store_url), progress)
        return _evaluate(history, choose_days(history, first, last), split_by_visit)


def _evaluate(history: History, days: list[date], split_by_visit: bool) -> Evaluation:
    settings = history.settings
    rivals = {name: (learn, settings) for name, learn in POLICIES.items() if name != CONFIGURED}
    evidence = Evidence(history, days, settings, rivals)
    scores = evidence.scores
    bucket = evidence.bucket
    replay = Replay(POLICIES, scores.stories, settings)
    variants = Variants()
    period = Period(history)
    sound = period.read(period.sound(days), [*COLUMNS, "variant"])
    evidence.gather(map(variants.add, sound), replay)

    live, notes = variants.compare(split_by_visit)
    common: dict[str, Any] = {"first": days[0], "last": days[-1], "days_left_out": period.left_out}
    if refusal := evidence.refusal:
        if not live:
            raise refusal
        notes.append(str(refusal))
        return Evaluation(**common, verdict="not enough data", live=live, notes=notes)

    # Where no candidates were logged, nobody knows which was the ranker's first.
    unknown = {RANKER_FIRST} if evidence.reader.days_without_candidates else set()
    comparisons = [evidence.compare(name) for name in scores.leads if name not in unknown]
    ours = scores.values[CONFIGURED]
    if ours.effective_sample_size > _SAME_POLICY * ours.visits and not ours.weights_are_off:
        notes.append("Your settings choose as the logged policy did. Change one to test it.")
    is_uniform = not bucket.fault if bucket.visits else None
    estimates = [*_weighted(scores), *(_replayed(replay) if is_uniform else ())]
    return Evaluation(
        **common,
        verdict=comparisons[0].verdict,
        more_days=comparisons[0].more_days,
        days=len(scores.days),
        visits=round(scores.values[LOGGED].visits),
        finishes=round(float(scores.values[LOGGED].terms.sums @ IPS)),
        bucket_visits=bucket.visits,
        bucket_is_uniform=is_uniform,
        estimates=[each for each in estimates if each.policy not in unknown],
        comparisons=comparisons,
        live=live,
        visits_left_out=evidence.visits_left_out,
        notes=[*evidence.notes, *notes],
    )


def _weighted(scores: OffPolicy) -> Iterator[Estimate]:
    for name, tally in scores.values.items():
        for estimator in ESTIMATORS:
            if tally.weights or estimator != "snips":
                yield _estimate(name, estimator, scores.estimate(tally, estimator), tally)


def _replayed(replay: Replay) -> Iterator[Estimate]:
    for name, tally in replay.tallies.items():
        if tally.weights:
            yield _estimate(name, "replay", tally.estimate("snips"), tally)


def _estimate(policy: str, estimator: str, interval: Interval, tally: Tally) -> Estimate:
    return Estimate.model_validate(
        {"policy": policy, "estimator": estimator, **interval._asdict()}
        | {"effective_sample_size": tally.effective_sample_size, "mean_weight": tally.mean_weight}
    )
