"""Made-up nights in a store, for the report."""

from datetime import UTC, datetime, time, timedelta

from nightly_bandit.store import Publication, Store
from nightly_bandit.store.figures import (
    Band,
    Calibration,
    Concentration,
    Estimate,
    FirstPick,
    Health,
    Leaders,
    NewStory,
    Rate,
    Repeats,
    Starts,
    StoryShare,
    TimesSeen,
    Trials,
    Unoffered,
)
from nightly_bandit.store.night_record import GuardResult, NightRecord, Segment
from tests.support.project import ago

MORNING = datetime.combine(ago(-1), time(8), UTC)


def keep(settings, day, share=0.1, names=("a", "b"), **changes):
    """Store a made-up night. `names` stand for its stories and for its feature's values."""
    started = datetime.combine(day + timedelta(1), time(2), UTC)
    snapshot, store = f"{day:%Y%m%d}-0123456789abcdef", Store(settings.store_url)
    shares = [StoryShare(story=name, share=1 / len(names)) for name in names]
    new = [
        NewStory(story=name, first_shown=ago(2), finished=Rate(hits=9, of=99), offers=6_000)
        for name in names
    ]
    health = Health(
        policy=Rate(hits=2000 + 40 * day.weekday(), of=19_600),
        bucket=Rate(hits=20, of=400),
        calibration=Calibration(
            snapshot=snapshot, bands=[Band(predicted=0.11, actual=Rate(hits=2000, of=20_000))]
        ),
        leaders=Leaders(
            feature="region",
            logged=True,
            levels=len(names),
            busiest={each.story: [each, each, None, each] for each in shares},
        ),
        concentration=Concentration(
            stories=len(names), stories_for_half=1, top_share=1, top=shares
        ),
        trials=Trials(new_stories=len(names), got_trial=0, listed=new),
        unoffered=Unoffered(approved=99, count=40, listed=names, days=14, lists_read=5000),
        starts=Starts(
            one_in=1,
            finished=Rate(hits=2000, of=4000),
            seldom_finished=dict.fromkeys(names, Rate(hits=5, of=100)),
        ),
        returned=Rate(hits=3000, of=10_000),
        repeats=Repeats(
            readers=3000,
            days=14,
            repeated=Rate(hits=2000, of=5000),
            finished_before=Rate(hits=200, of=5000),
            by_times_seen=[
                TimesSeen(least=0, most=0, finished=Rate(hits=2400, of=20_000), relative=None),
                TimesSeen(
                    least=1,
                    most=1,
                    finished=Rate(hits=700, of=10_000),
                    relative=Estimate(value=0.6, low=0.5, high=0.7),
                ),
            ],
            lost=Estimate(value=0.15, low=0.1, high=0.2),
            costly=True,
            seen_is_passed=False,
        ),
        # One visit in two showed the ranker's first, of which 8% were finished.
        first_pick=FirstPick(
            served=Rate(hits=2000, of=20_000),
            weights=20_000,
            weighted_finishes=1600,
            squares=40_000,
            squared_finishes=3200,
        ),
    )
    guard = GuardResult(
        verdict="tripped" if share > 0.4 else "ok",
        cap=0.4,
        share=share,
        leader_from="leader_id",
        impressions=20_000,
        segments=[Segment(feature="region", level=x, impressions=500, share=share) for x in names],
        stories=dict.fromkeys(names, 100),
        served_by={snapshot: 20_000},
    )
    fields = {"day": day, "started": started, "outcome": "published"}
    if "error" not in changes:
        store.reviews.publish(started, None, ())
        store.snapshots.publish(Publication(day, started, snapshot))
        fields |= {"impressions": 20_000, "finishes": 2020, "snapshot": snapshot}
        fields |= {"exploration": guard, "exploration_share": share, "guard": guard.verdict}
        fields |= {"health": health.model_dump(mode="json")}
    store.records.write(NightRecord(**fields | changes))
