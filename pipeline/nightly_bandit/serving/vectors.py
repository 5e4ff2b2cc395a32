"""Test vectors: made-up visits with `Policy`'s answers, to check a port of the scoring against."""

from collections.abc import Mapping
from random import Random
from typing import Any

from nightly_bandit.data.features import HOUR, RANK, Encoder
from nightly_bandit.policy.model import Curve, StoryFeatures
from nightly_bandit.serving.chooser import Chooser
from nightly_bandit.store.snapshot_format import Snapshot

UNAPPROVED = "unapproved-story"
_UNSEEN = "never seen"
_STORIES = 60  # of the snapshot's, and up to as many that it never saw
_CANDIDATES = 20


def make_vectors(
    snapshot: Snapshot, features: Mapping[str, StoryFeatures], count: int
) -> dict[str, Any]:
    """The same for the same arguments. `features` has the review list's story features."""
    rng = Random(snapshot.id)
    model = snapshot.model
    approved = _approved(list(model.stories), features, rng)
    chooser = Chooser(snapshot, approved, reviewed=True)
    passed = sorted({*snapshot.candidate_features, *model.curves} - {RANK})

    cases = []
    for number in range(count):
        candidates = _candidates(list(approved), rng)
        context = _context(model.encoder, rng)
        given = {name: [_value(model.curves.get(name), rng) for _ in candidates] for name in passed}
        key = rng.choice([number, f"visit-{number}", f"कथा-{number}"])
        scores = chooser.scores(context, candidates, given)
        cases.append(
            {
                "context": context,
                "candidates": candidates,
                "key": key,
                "candidate_features": given or None,
                "mean": scores.mean.tolist(),
                "width": scores.width.tolist(),
                "probabilities": chooser.probabilities(context, candidates, given).tolist(),
                "log_row": chooser.choose(context, candidates, key, given).log_row(),
            }
        )
    return {"snapshot_id": snapshot.id, "approved": approved, "cases": cases}


def _approved(
    fitted: list[str], features: Mapping[str, StoryFeatures], rng: Random
) -> dict[str, StoryFeatures]:
    """Some fitted stories, new ones with real stories' features, and a new one with none."""
    old = rng.sample(fitted, min(len(fitted), _STORIES))
    lenders = rng.sample(sorted(features), min(len(features), _STORIES))
    return {
        **{story: features.get(story, {}) for story in old},
        **{f"new-like-{story}": features[story] for story in lenders},
        "new-without-features": {},
    }


def _candidates(approved: list[str], rng: Random) -> list[str]:
    candidates = rng.sample(approved, rng.randint(1, min(len(approved), _CANDIDATES)))
    for odd_one in (UNAPPROVED, candidates[0]):
        if rng.random() < 0.2:
            candidates.insert(rng.randint(0, len(candidates)), odd_one)
    return candidates


def _context(encoder: Encoder, rng: Random) -> dict[str, object]:
    context: dict[str, object] = {}
    for feature, levels in encoder.columns.items():
        edges = [edge for edge, _ in encoder.bins.get(feature, ())]
        values: list[object] = [*levels, *edges, *(edge + 0.5 for edge in edges), None]
        if feature != HOUR:  # which would be warned of
            values.append(_UNSEEN)
        if feature in encoder.multi_valued:
            picked = rng.choices(values, k=rng.randint(1, 3))
            context[feature] = ",".join(str(value) for value in picked if value is not None)
        else:
            context[feature] = rng.choice(values)
    return context


def _value(curve: Curve | None, rng: Random) -> object:
    """On a knot, between two, past either end, a level, or none."""
    if curve is None:
        return None
    values: list[object] = [*curve.levels, _UNSEEN, None]
    if knots := curve.knots.tolist():
        values += [*knots, *(rng.uniform(knots[0], knots[-1]) for _ in knots)]
        values += [knots[0] - 1, knots[-1] + 1]
    return rng.choice(values)
