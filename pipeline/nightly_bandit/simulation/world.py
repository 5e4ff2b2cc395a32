"""The dials of the simulated app, and the named worlds that `simulate` offers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class World:
    """Pulls and spreads are in log-odds."""

    visits: int = 200_000  # a day
    genres: int = 8
    genres_per_reader: int = 1  # the most; each reader has from one up to this many

    new_stories_per_week: int = 40
    life_days: int = 28
    unapproved_share: float = 0.03

    candidates: int = 20
    new_places: int = 4  # of the candidates, kept for stories in their first week
    rankings: int = 8  # distinct candidate lists for each language, each day
    ranker_language: float = 2.0  # how much the ranker favours the reader's language
    ranker_skill: float = 0.5  # how much it favours stories that are good

    rate: float = 0.07  # of an ordinary new story in the reader's language
    language_pull: float = 1.2
    genre_pull: float = 0.8
    habit_pull: float = 0.5  # genre by time of day, and length by device
    quality_spread: float = 0.35
    quirk_spread: float = 0.12  # what one story has for one language, genre, hour or device
    hit_share: float = 0.0
    fade_per_day: float = 0.02  # on average: stories differ
    weekend_lift: float = 0.1
    true_features: bool = True  # false: the stories' features are drawn apart from the truth
    taste_changes_on: int | None = None  # the day on which genres and qualities are redrawn


WORLDS = {
    "standard": World(),
    "small": World(visits=20_000),
    "hits": World(hit_share=0.03),
    "no-signal": World(true_features=False),
    "taste-change": World(taste_changes_on=14),
    "rare": World(rate=0.006),
    "common": World(rate=0.33),
}
