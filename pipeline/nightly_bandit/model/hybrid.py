"""The hybrid model: per-story ridge models around a shared part, fitted jointly on the log-odds."""

from collections.abc import Mapping, Sequence

import numpy as np

from nightly_bandit.categorical import Floats
from nightly_bandit.counts import Counts
from nightly_bandit.fitted import Model, SharedPart, StoryEncoder, StoryFeatures, Terms, triangle
from nightly_bandit.model.joint import Joint
from nightly_bandit.model.logistic import Logistic
from nightly_bandit.model.story_features import story_encoder
from nightly_bandit.model.strengths import Strengths
from nightly_bandit.model.table import Table
from nightly_bandit.settings import Settings

HOURS_PER_ENTRY = 3
ALPHA = 2.0
PACE = 0.05
TRIAL_SHOWS = 100
TRIAL_DAYS = 12
FADE = 0.9
ROUNDS = 4


def fit_hybrid(
    days: Sequence[Counts], stories: Mapping[str, StoryFeatures], settings: Settings
) -> Model:
    table = Table(days, settings.features, HOURS_PER_ENTRY)
    described = [stories.get(story, {}) for story in table.story.values]
    encoder = story_encoder(described, settings.features, table.columns)
    data = Logistic(table)
    is_older = data.first_shown == data.first_shown.max(initial=0)
    f = np.column_stack([encoder.encode(described), is_older])

    strengths = Strengths(encoder, table.columns, settings.model.ridge)
    for round_ in range(ROUNDS):
        joint = Joint(data.systems(), f, strengths.prior())
        strengths.update(joint)
        if round_ < 2:
            strengths.add_crosses(joint)
        data.move_to(joint.weights)
    joint = Joint(data.systems(FADE**table.days_ago), f, strengths.prior())

    weights, covariance = _tomorrow(joint, data.age_tomorrow)
    weights[:, 0] += data.overall
    shows = table.story.total(table.shows)
    return Model(
        kind="hybrid",
        encoder=table.encoder(strengths.unseen_variance()),
        stories=table.story.values,
        shows=shows.astype(np.int64),
        on_trial=(shows < TRIAL_SHOWS) & (data.first_shown < TRIAL_DAYS),
        weights=weights,
        covariance=covariance,
        shared=_for_new_stories(joint, encoder, data.overall),
        alpha=ALPHA if settings.model.alpha is None else settings.model.alpha,
        pace=PACE,
        learned={"ridge": strengths.ridges(), "noise": round(data.noise, 3), "fade": FADE},
    )


def _tomorrow(joint: Joint, age: Floats) -> tuple[Floats, Floats]:
    """Each story's weights and covariance with its age, the last entry, folded into the first."""
    weights = joint.weights[:, :-1].copy()
    weights[:, 0] += age * joint.weights[:, -1]
    stories, size = weights.shape
    covariance = np.empty((stories, size * (size + 1) // 2))
    for part, each in joint.covariances():
        each[:, 0] += age[part, None] * each[:, -1]
        each[:, :, 0] += age[part, None] * each[:, :, -1]
        covariance[part] = triangle(each[:, :-1, :-1])
    return weights, covariance


def _for_new_stories(joint: Joint, encoder: StoryEncoder, overall: float) -> SharedPart:
    """A new story has an age of 0 and is not older than the window, so those terms drop out."""
    terms, own = joint.prior.terms, joint.prior.own[:-1]
    kept = (terms.story_entry < encoder.size) & (terms.context_entry < len(own))
    weights = joint.shared_weights[kept]
    weights[0] += overall
    return SharedPart(
        encoder,
        Terms(terms.story_entry[kept], terms.context_entry[kept]),
        weights,
        joint.shared_covariance[np.ix_(kept, kept)],
        own,
    )
