"""The inferring guard's verdicts on simulated days. Run it for the table in docs/guard.md."""

from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np

from nightly_bandit.config.settings import Settings
from nightly_bandit.night.guard.inference import infer
from nightly_bandit.policy.score import Scorer
from nightly_bandit.simulation.app import App
from nightly_bandit.simulation.world import WORLDS
from nightly_bandit.training import fit
from nightly_bandit.training.baselines import linucb, ranker_first
from tests.support.simulated import simulated_days

HELD_OUT_SEEDS = (301, 302, 303)
TEXTBOOK = {"model": {"kind": "disjoint", "alpha": 1, "ridge": 1}, "exploration": {"budget": 1}}
SERVED_BY = {
    "default": (linucb, {}),
    "first": (ranker_first, {"exploration": {"random_share": 0}}),
    "textbook": (linucb, TEXTBOOK),
}


def inferred_nights(world, visits, served_by, nights, seed=23):
    """Each night's true share, and the verdict of a guard with the default settings."""
    learner, settings = SERVED_BY[served_by]
    app = App(replace(WORLDS[world], visits=visits), days=nights + 1, seed=seed)
    earlier = []
    for log, true_share in simulated_days(app, learner, Settings.model_validate(settings)):
        if earlier:
            scorer = Scorer(fit(earlier, app.features, Settings()), app.features)
            inferred = infer(log, earlier, scorer, lambda _: True, cap=0.4)
            share = np.average(inferred.judged.explored, weights=inferred.judged.shows)
            unsure = "unknown" if share > 0.4 else "ok"
            yield true_share, "tripped" if inferred.surely_over_cap else unsure
        earlier.append(log.counts)


if __name__ == "__main__":
    for world, served_by in product(("standard", "segments"), SERVED_BY):
        nights = [
            night
            for visits, seed in product((1000, 20_000), HELD_OUT_SEEDS)
            for night in inferred_nights(world, visits, served_by, nights=8, seed=seed)
        ]
        shares, verdicts = zip(*nights, strict=True)
        print(world, served_by, f"{min(shares):.0%}-{max(shares):.0%}", dict(Counter(verdicts)))
