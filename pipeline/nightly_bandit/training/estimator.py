"""`FinishModel`: the night's own fit, as a scikit-learn classifier. See docs/scikit-learn.md."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from functools import partial
from typing import Any, Literal, Self

import narwhals.stable.v1 as nw
import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from nightly_bandit.config.settings import FeatureSettings, ModelSettings, Settings
from nightly_bandit.data.categorical import Bools, Categorical, Floats
from nightly_bandit.data.counts import Counts
from nightly_bandit.data.features import (
    Contexts,
    Shown,
    as_candidate_value,
    as_feature,
    as_levels,
    as_text,
)
from nightly_bandit.policy.model import StoryFeatures
from nightly_bandit.policy.score import Scorer
from nightly_bandit.training import fit

STORY_ID = "story_id"
Columns = Mapping[str, Categorical[Any]]


class FinishModel(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The chance that a reader finishes the story shown.

    `X` is a pandas, Polars or Arrow table of `story_id` and feature columns, a row for each
    impression. In a plain array, the first column is the story. `y` is the reward.

    Parameters
    ----------
    context : list of str, optional
        The reader's features. By default, every column that has no other part to play.
    candidate : list of str
        Features that differ by story within a visit, such as `rank` and `seen`.
    multi_valued : list of str, optional
        Features that are sets. By default, `genre`.
    stories : table, optional
        `story_id` and story features, from which a story with few shows takes its start.
    day : str, optional
        A column of dates or times. With it, the fit follows ageing and changes of taste, and
        predicts for the day after the last. Without it, all rows count as one day.
    kind, ridge :
        As `model.kind` and `model.ridge` in the settings.

    Attributes
    ----------
    model_ : Model
        What a night would publish from the same rows.

    Examples
    --------
    >>> import pyarrow as pa
    >>> X = pa.table({"story_id": ["a", "b"] * 200, "language": ["hi"] * 400})
    >>> FinishModel().fit(X, [1, 0] * 200).predict(X[:2]).tolist()
    [1, 0]
    """

    def __init__(
        self,
        context: Sequence[str] | None = None,
        *,
        candidate: Sequence[str] = (),
        multi_valued: Sequence[str] | None = None,
        stories: Any = None,
        day: str | None = None,
        kind: Literal["hybrid", "disjoint"] = "hybrid",
        ridge: float | None = None,
    ) -> None:
        self.context = context
        self.candidate = candidate
        self.multi_valued = multi_valued
        self.stories = stories
        self.day = day
        self.kind = kind
        self.ridge = ridge

    def fit(self, X: Any, y: ArrayLike) -> Self:
        columns = self._read(X, reset=True)
        self.classes_, reward = _rewards(y)
        check_consistent_length(columns[STORY_ID].codes, reward)
        self.stories_ = {} if self.stories is None else _story_features(self.stories)
        self.features_ = self._features(list(columns))

        days = self._daily_counts(columns, reward)
        model = ModelSettings(kind=self.kind, ridge=self.ridge)
        self.model_ = fit(days, self.stories_, Settings(features=self.features_, model=model))
        return self

    def predict_proba(self, X: Any) -> Floats:
        """[rows, 2]: the second column is the mean that `Policy.scores` would give."""
        check_is_fitted(self)
        story, contexts, shown = self._encode(self._read(X, reset=False))
        mean = Scorer(self.model_, self.stories_).score_shown(contexts, story, shown).mean
        finish = mean.clip(0, 1)  # a `disjoint` mean is linear, and may fall outside
        return np.column_stack([1 - finish, finish])

    def predict(self, X: Any) -> NDArray[Any]:
        likelier = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likelier])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.categorical = True
        tags.input_tags.string = True
        tags.input_tags.allow_nan = True
        return tags

    def _read(self, X: Any, reset: bool) -> Columns:
        if not _is_table(X):
            array = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
            unnamed = [STORY_ID, *(f"x{n}" for n in range(1, array.shape[1]))]
            names = getattr(self, "feature_names_in_", unnamed)
            return dict(zip(names, map(Categorical.of, array.T.tolist()), strict=True))
        validate_data(self, X, reset=reset, skip_check_array=True)
        return _columns(X)

    def _features(self, columns: list[str]) -> FeatureSettings:
        spoken_for = [STORY_ID, *self.candidate, *([self.day] if self.day else [])]
        context = self.context
        if context is None:
            context = [name for name in columns if name not in spoken_for]
        if absent := [name for name in (*spoken_for, *context) if name not in columns]:
            raise ValueError(f"X has no column {', '.join(absent)}. It has {', '.join(columns)}.")
        sets = {} if self.multi_valued is None else {"multi_valued": self.multi_valued}
        any_story = next(iter(self.stories_.values()), {})  # all have the same features
        return FeatureSettings.model_validate(
            {"context": context, "candidate": self.candidate, "story": list(any_story), **sets}
        )

    def _encode(self, columns: Columns) -> tuple[Categorical[str], Contexts, Shown]:
        features = self.features_
        contexts = {
            name: columns[name].map(partial(as_levels, multi_valued=name in features.multi_valued))
            for name in features.context
        }
        shown = {name: columns[name].map(as_candidate_value) for name in features.candidate}
        return columns[STORY_ID].map(as_text), contexts, shown

    def _daily_counts(self, columns: Columns, reward: Floats) -> list[Counts]:
        story, contexts, shown = self._encode(columns)
        named = story.apply(bool, bool)  # as in a night, a row with no story is left out
        by_day = {day: rows & named for day, rows in self._rows_by_day(columns).items()}
        return [
            Counts.tally(
                day,
                story[rows],
                {name: column[rows] for name, column in contexts.items()},
                np.ones(rows.sum()),
                reward[rows],
                {name: column[rows] for name, column in shown.items()},
            )
            for day, rows in by_day.items()
        ]

    def _rows_by_day(self, columns: Columns) -> dict[date, Bools]:
        if self.day is None:
            return {date(2000, 1, 1): np.ones(len(columns[STORY_ID]), bool)}  # any date will do
        days = columns[self.day].map(_as_date).canonical()
        return {day: days.codes == code for code, day in enumerate(days.values)}


def _is_table(X: Any) -> bool:
    """As in scikit-learn, a frame whose columns are only numbered is an array."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return isinstance(frame, nw.DataFrame) and any(isinstance(name, str) for name in frame.columns)


def _columns(table: Any) -> Columns:
    frame = nw.from_native(table, eager_only=True)
    if STORY_ID not in frame.columns:
        raise ValueError(f"The table has no column {STORY_ID}. It has {frame.columns}.")
    return {name: _column(frame[name]) for name in frame.columns}


def _column(series: Any) -> Categorical[Any]:
    """Every library's null becomes None."""
    values = zip(series.to_list(), series.is_null().to_list(), strict=True)
    return Categorical.of(None if is_null else _hashable(value) for value, is_null in values)


def _hashable(value: Any) -> Any:
    """A set of levels becomes text."""
    return as_text(value) if isinstance(value, list | np.ndarray) else value


def _story_features(table: Any) -> dict[str, StoryFeatures]:
    columns = dict(_columns(table))
    ids = columns.pop(STORY_ID).map(as_text).tolist()
    return {
        story: {name: as_feature(column.at(row)) for name, column in columns.items()}
        for row, story in enumerate(ids)
    }


def _rewards(y: ArrayLike) -> tuple[NDArray[Any], Floats]:
    """The two classes, and 1 wherever `y` is the second."""
    labels = column_or_1d(y, warn=True)
    kind = type_of_target(labels, input_name="y", raise_unknown=True)
    if kind != "binary":
        raise ValueError(f"Only binary classification is supported, and y is {kind}.")
    classes = np.unique(labels)
    if set(classes.tolist()) <= {0, 1}:  # finishes are rare, and a small fold may have none
        classes = np.array([0, 1], labels.dtype)
    if len(classes) < 2:
        raise ValueError("y has only one class. Give 1 for a finish, and 0 for none.")
    return classes, (labels == classes[1]).astype(float)


def _as_date(value: object) -> date:
    if isinstance(value, str):
        value = datetime.fromisoformat(value)
    if not isinstance(value, date):
        raise ValueError(f"The column named by `day` holds {value!r}, which is not a date.")
    return value.date() if isinstance(value, datetime) else value
