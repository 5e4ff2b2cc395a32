"""Decisions from one snapshot and one list of approved stories."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from nightly_bandit.data.categorical import Floats, batches
from nightly_bandit.errors import BanditError
from nightly_bandit.policy.decide import Rule, decide, score
from nightly_bandit.policy.model import StoryFeatures
from nightly_bandit.policy.score import Scorer, Scores, visits_at_once
from nightly_bandit.policy.select import draws
from nightly_bandit.policy.weigh import Exploration, Plan, weigh
from nightly_bandit.serving.candidates import CandidateFeatures, Candidates, read_offer, story_ids
from nightly_bandit.serving.contexts import Context, Warnings
from nightly_bandit.serving.decision import Decision
from nightly_bandit.serving.visits import Visit, VisitReader
from nightly_bandit.store.snapshot_format import Snapshot

_READ_AT_ONCE = 400  # visits


class Chooser:
    def __init__(
        self,
        snapshot: Snapshot,
        stories: Mapping[str, StoryFeatures],
        reviewed: bool,
        budget: float | None = None,
        warnings: Warnings | None = None,
        compiled: bool = False,
    ) -> None:
        """If `reviewed`, only `stories` may be shown. `budget` can only lower the snapshot's."""
        model = snapshot.model
        warnings = warnings or Warnings()
        configured = snapshot.candidate_features
        self.snapshot = snapshot
        self.scorer = Scorer(model, stories)
        self.visits = VisitReader(self.scorer, stories if reviewed else None, configured, warnings)

        planned, random_share = snapshot.exploration
        budget = planned if budget is None else min(float(budget), planned)
        self._rule = Rule(
            curves=self.scorer.curves,
            hybrid=model.is_hybrid,
            averaged=bool(model.averaged),
            alpha=float(model.alpha),
            exploration=Exploration(budget, random_share),
        )
        self._decide = _quickest_decide(warnings) if compiled else decide

    def choose(
        self,
        context: Context,
        candidates: Candidates,
        key: object,
        candidate_features: CandidateFeatures | None = None,
    ) -> Decision:
        visit = self.visits.read(context, candidates, candidate_features)
        bucket_draw, story_draw = draws(key)
        outcome = self._decide(
            self._rule,
            self.scorer.slots.table,
            visit.slots,
            np.array(visit.entries, np.intp),
            visit.unseen,
            visit.positions,
            bucket_draw,
            story_draw,
        )
        return self._decision(visit, outcome)

    def choose_many(
        self,
        contexts: Sequence[Context],
        candidates: Sequence[Candidates],
        keys: Sequence[object],
        candidate_features: Sequence[CandidateFeatures | None] | None = None,
    ) -> list[Decision]:
        features = [None] * len(keys) if candidate_features is None else candidate_features
        decisions: dict[int, Decision] = {}
        for part in batches(len(keys), _READ_AT_ONCE):
            visits = {}
            for number in range(part.start, part.stop):
                try:
                    visit = self.visits.read(contexts[number], candidates[number], features[number])
                except BanditError as error:
                    raise type(error)(f"Visit {number}: {error}") from None
                visits[number] = visit
            for group in _groups(visits):
                made = self._choose_batch(list(group.values()), [keys[number] for number in group])
                decisions.update(zip(group, made, strict=True))
        return [decisions[number] for number in range(len(keys))]

    def probabilities(
        self,
        context: Context,
        candidates: Candidates,
        candidate_features: CandidateFeatures | None = None,
    ) -> Floats:
        """In candidate order. A repeat or an unapproved story gets 0."""
        offered, values = read_offer(candidates, candidate_features)
        visit = self.visits.read(context, offered, values)
        chances = self.weigh(self.score(visit)).probabilities
        chance = dict(zip(visit.stories, chances.tolist(), strict=True))
        return np.array([chance.pop(story, 0.0) for story in story_ids(offered)])

    def scores(
        self,
        context: Context,
        candidates: Candidates,
        candidate_features: CandidateFeatures | None = None,
    ) -> Scores:
        return self.score(self.visits.read_all(context, candidates, candidate_features))

    def score(self, visit: Visit) -> Scores:
        table = self.scorer.slots.table
        entries = np.array(visit.entries)
        return score(self._rule, table, visit.slots, entries, visit.unseen, visit.positions)

    def weigh(self, scores: Scores) -> Plan:
        return weigh(scores, self.snapshot.model, self._rule.exploration)

    def _choose_batch(self, visits: Sequence[Visit], keys: Sequence[object]) -> Iterator[Decision]:
        """The visits have equally many candidates."""
        longest = max(len(visit.entries) for visit in visits)
        padding = (self.scorer.encoder.size,) * longest
        bucket_draws, story_draws = np.array(list(map(draws, keys))).T
        outcomes = decide(
            self._rule,
            self.scorer.slots.table,
            np.array([visit.slots for visit in visits]),
            np.array([(visit.entries + padding)[:longest] for visit in visits]),
            np.array([visit.unseen for visit in visits]),
            np.array([visit.positions for visit in visits]).swapaxes(0, 1),
            bucket_draws,
            story_draws,
        )
        return map(self._decision, visits, zip(*(each.tolist() for each in outcomes), strict=True))

    def _decision(self, visit: Visit, outcome: tuple[int, float, int, bool]) -> Decision:
        shown, propensity, leader, in_bucket = outcome
        return Decision(
            visit.stories[shown],
            float(propensity),
            visit.stories[leader],
            bool(in_bucket),
            self.snapshot.id,
            visit.offered,
            visit.values or None,
        )


def _groups(visits: Mapping[int, Visit]) -> Iterator[dict[int, Visit]]:
    """Visits with equally many candidates, and few enough to score at once."""
    by_length = defaultdict(list)
    for number, visit in visits.items():
        by_length[len(visit.stories)].append((number, visit))
    entries = max(len(visit.entries) for visit in visits.values())
    for candidates, group in by_length.items():
        for part in batches(len(group), visits_at_once(candidates, entries)):
            yield dict(group[part])


def _quickest_decide(warnings: Warnings) -> Callable[..., Any]:
    try:
        from nightly_bandit.serving.compiled import compiled_decide
    except ModuleNotFoundError:  # an app can serve without Numba
        return decide
    except Exception as error:
        warnings.once("Numba failed, so decisions run on numpy: %r", error)
        return decide
    return compiled_decide
