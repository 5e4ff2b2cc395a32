"""How fast each new story must be shown, to have its trial by the time that it is due."""

import numpy as np

from nightly_bandit.config.settings import Settings
from nightly_bandit.data.categorical import Floats
from nightly_bandit.policy.weigh import TRIAL_OFFERS, TRIAL_SHARE, TRIAL_SHOWS
from nightly_bandit.training.table import Table

TRIAL_DAYS = 12  # short of the window, so that a story whose trial has left it gets no second one
_HURRY_FROM = 6  # days after the first show
_HURRY = 3  # times the pace: 13 days then do the work of 25


def trial_pace(table: Table, settings: Settings) -> Floats:
    """Each story's least probability wherever it is offered, in units of `TRIAL_SHARE`.

    Counts do not tell how often a story was offered, only that it cannot have been offered on more
    visits than there were.
    """
    first_shown = table.first_shown  # in days ago
    missing = np.maximum(TRIAL_SHOWS - table.story_shows, 0)
    with_margin = (np.sqrt(missing) + 2) ** 2  # four standard deviations
    offers_left = TRIAL_OFFERS - table.day_shows.cumsum()[first_shown]
    share = np.minimum(TRIAL_SHARE, with_margin / np.maximum(offers_left, 1))

    if settings.model.window_days > TRIAL_DAYS:  # in a shorter one, no trial runs out
        from_bucket = settings.exploration.random_share / max(len(share), 1)  # at the least
        hurry = (_HURRY - 1) * np.maximum(share - from_bucket, 0)
        share += np.where(first_shown >= _HURRY_FROM, hurry, 0)

    is_on_trial = (missing > 0) & (first_shown < TRIAL_DAYS)
    return np.where(is_on_trial, share / TRIAL_SHARE, 0)
