"""One pass over some days' logs, and what must be said of them."""

from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import date

from nightly_bandit.config.settings import Settings
from nightly_bandit.errors import BadData
from nightly_bandit.evaluation.bucket import BucketCheck
from nightly_bandit.evaluation.logged import NO_LIST, NOT_LISTED, DayReader
from nightly_bandit.evaluation.offpolicy import CONFIGURED, LOGGED, OffPolicy, Rivals
from nightly_bandit.evaluation.period import SoundDay
from nightly_bandit.evaluation.replay import Replay
from nightly_bandit.evaluation.results import Comparison
from nightly_bandit.evaluation.wording import span
from nightly_bandit.training import one_blas_thread
from nightly_bandit.warehouse import History

COLUMNS = ("candidates", "candidate_features", "propensity", "leader_id")
_DAYS_AT_ONCE = 2  # each holds its visits and a fit in memory
_LOG_THEM = "Log the columns of Decision.log_row(), and evaluate the days from then on."


class Evidence:
    def __init__(
        self, history: History, days: Sequence[date], settings: Settings, rivals: Rivals
    ) -> None:
        warehouse = history.warehouse
        stories = warehouse.stories()  # all of them: today's review list plays no part
        self.reader = DayReader(history, days)
        self.bucket = BucketCheck()
        self.scores = OffPolicy(settings, rivals, stories.features if stories else {})
        self._has_chances = warehouse.has("propensity") or warehouse.has("random_bucket")
        self._faulty_visits = 0

    def gather(self, days: Iterable[SoundDay], replay: Replay | None = None) -> None:
        """Days are read and replayed in turn, and scored side by side."""
        scoring = deque[Future[OffPolicy]]()
        with one_blas_thread(), ThreadPoolExecutor(_DAYS_AT_ONCE) as pool:
            for day in days:
                self._faulty_visits += int((~day.sound).sum())
                if not self._has_chances:
                    continue
                logged = self.reader.read(day)
                if len(scoring) == _DAYS_AT_ONCE:
                    self.scores.absorb(scoring.popleft().result())
                scoring.append(pool.submit(self.scores.of_day, logged, day.earlier))
                self.bucket.add(logged)
                if replay:
                    replay.add(logged)
            for scored in scoring:
                self.scores.absorb(scored.result())

    @property
    def refusal(self) -> BadData | None:
        """Why any estimate from these logs would be biased."""
        if not self.scores.days:
            unlisted = self.reader.left_out[NO_LIST] + self.reader.left_out[NOT_LISTED]
            if unlisted and not self.scores.invalid_propensities:
                return BadData(
                    "No visit's story is among its candidates. Log the ids that the ranker "
                    "offered, as story_id spells them."
                )
            return BadData(
                "These logs have no valid propensities and no random bucket, so any estimate of "
                f"another policy would be biased. {_LOG_THEM}"
            )
        if self.scores.bucket_only_days and (fault := self.bucket.fault):
            return BadData(
                f"There are no propensities on {span(self.scores.bucket_only_days)}, and the "
                f"random bucket is not uniform: {fault}. Any estimate would be biased. {_LOG_THEM}"
            )
        return None

    def compare(self, name: str, rival_first: bool = False) -> Comparison:
        """The configured policy against a rival or the reverse, by the doubly robust estimate."""
        scores = self.scores
        tally = scores.leads[name]
        lead = scores.estimate(tally)
        rate = scores.estimate(scores.values[LOGGED]).value
        off = scores.uniform.weights_are_off or tally.weights_are_off
        unknowable = abs(tally.missing_weight) if off else 0
        if rival_first:
            return Comparison.of(name, CONFIGURED, -lead, len(scores.days), rate, unknowable)
        return Comparison.of(CONFIGURED, name, lead, len(scores.days), rate, unknowable)

    @property
    def visits_left_out(self) -> dict[str, int]:
        counts = {
            "in parts of days that failed the data checks": self._faulty_visits,
            "with no valid propensity": self.scores.invalid_propensities,
            **self.reader.left_out,
        }
        return {cause: count for cause, count in counts.items() if count}

    @property
    def notes(self) -> list[str]:
        scores = self.scores
        reader = self.reader
        notes = []
        if scores.uniform.weights_are_off or scores.values[CONFIGURED].weights_are_off:
            name = "uniform" if scores.uniform.weights_are_off else CONFIGURED
            mean = (scores.uniform if name == "uniform" else scores.values[name]).mean_weight
            cause = (
                "are too small" if mean > 1 else "are too large, or some candidates had no chance"
            )
            notes.append(
                f"The weights of {name} average {mean:.3f}, not 1: the propensities {cause}. "
                "Values are biased, and intervals are widened to allow for it."
            )
        if fault := self.bucket.fault:
            notes.append(f"The random bucket is not uniform, so it was not replayed: {fault}.")
        if scores.bucket_only_days:
            notes.append(
                f"There are no propensities on {span(scores.bucket_only_days)}, so only the "
                "random bucket speaks for other policies."
            )
        if reader.days_without_candidates:
            notes.append(
                f"There are no candidates on {span(reader.days_without_candidates)}, so every "
                "visit is taken to be offered all the stories in use. If it was not, log them."
            )
        if reader.days_without_features:
            notes.append(
                f"On {span(reader.days_without_features)}, candidate_features lacks some of "
                "features.candidate, so your settings chose without them then."
            )
        if reader.withheld:
            some = ", ".join(sorted(reader.withheld)[:5]) + " ..." * (len(reader.withheld) > 5)
            notes.append(f"Offered but never shown, even at random, so taken as unapproved: {some}")
        if scores.untrained_days:
            notes.append(
                f"There are no logs before {span(scores.untrained_days)}, so policies that learn "
                "chose blindly then."
            )
        notes += [f"Left out {n:,} visits {cause}." for cause, n in self.visits_left_out.items()]
        return notes
