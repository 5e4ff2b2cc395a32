"""`simulate`: what-if runs on a simulated app. It touches neither the warehouse nor the store."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from nightly_bandit.cli.common import Config, Json, emit, progress, settings_from, table
from nightly_bandit.errors import SettingsError

_WORLDS = (
    "With individual readers: standard, no-boredom, weak-ranker, sharp-ranker, ranker-breaks, "
    "rereads, old-rule or newcomers. Without: segments, small, hits, no-signal, taste-change, rare "
    "or common. Default: standard, at 10,000 visits."
)
_QUICK_VISITS = 10_000
_HEADER = ["Regret", "Quartiles", "Best story", "Exploring", "New stories tried"]


def simulate(
    world: Annotated[str | None, typer.Option(metavar="NAME", help=_WORLDS)] = None,
    policy: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Repeat it for several. Default: all.")
    ] = None,
    visits: Annotated[
        int | None, typer.Option(min=1, max=5_000_000, help="A day. Default: the world's.")
    ] = None,
    days: Annotated[int, typer.Option(min=1, max=366)] = 21,
    seeds: Annotated[int, typer.Option(min=1, max=1000)] = 3,
    refit_hours: Annotated[int, typer.Option(min=1, help="The delay between refits.")] = 24,
    sweep: Annotated[
        Literal["epsilon", "alpha", "none"],
        typer.Option(help="Epsilon-greedy's epsilon, or the configured policy's alpha."),
    ] = "epsilon",
    value: Annotated[
        list[float] | None, typer.Option(help="A value for the sweep. Repeat it for several.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the plots.")] = Path("simulation"),
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Play the configured policy and the baselines side by side on a simulated app."""
    from nightly_bandit.simulation.compare import compare, world_named
    from nightly_bandit.simulation.plots import write_plots
    from nightly_bandit.training.baselines import POLICIES

    settings = settings_from(config)
    if not world:
        world = "standard"
        visits = visits or _QUICK_VISITS
    chosen = world_named(world, visits)
    try:
        out.mkdir(parents=True, exist_ok=True)
        with progress() as say:
            contest = compare(
                chosen,
                policy or list(POLICIES),
                settings,
                days=days,
                seeds=seeds,
                refit_hours=refit_hours,
                sweep=None if sweep == "none" else sweep,
                values=value or (),
                say=say,
            )
        plots = write_plots(contest, out)
    except OSError as error:
        raise SettingsError(f"Cannot write to {out}: {error.strerror}. Change --out.") from None

    policies = [{"policy": n, **contest.figures(each)} for n, each in contest.outcomes.items()]
    policies.sort(key=lambda figures: figures["regret"])
    swept = [{sweep: v, **contest.figures(each)} for v, each in contest.swept.items()]
    run = {"world": world, "visits": chosen.visits, "days": days, "seeds": seeds}
    run |= {"skipped_days": contest.skipped_days, "refit_hours": refit_hours}
    used = contest.settings.features.candidate
    paragraphs = [
        f"Simulated: the {world} world, {chosen.visits:,} visits a day, a refit every "
        f"{refit_hours} h.\nMedians of {seeds} seed{'s' * (seeds > 1)}, "
        f"over days {contest.skipped_days + 1} to {days}. "
        "Regret is the part of the possible finishes lost.\n"
        + _candidate_features(used, chosen.candidate_features),
        *(_table(rows, key) for rows, key in ((policies, "policy"), (swept, sweep)) if rows),
        f"Plots: {', '.join(map(str, plots))}",
    ]
    document = {**run, "candidate_features": used}
    document |= {"policies": policies, "sweep": swept, "plots": plots}
    emit(document, as_json, "\n\n".join(paragraphs))


def _candidate_features(used: Sequence[str], available: Sequence[str]) -> str:
    text = f"Candidate features: {', '.join(used) or 'none'}."
    if unused := [name for name in available if name not in used]:
        text += f" To try {' and '.join(unused)}, add to features.candidate."
    return text


def _table(rows: list[dict[str, Any]], key: str) -> str:
    cells = [
        [
            row[key],
            f"{row['regret']:.1%}",
            "{:.1%} to {:.1%}".format(*row["regret_quartiles"]),
            f"{row['best_story_share']:.0%}",
            f"{row['exploration_share']:.0%}",
            f"{row['new_stories_tried']} of {row['new_stories_due']}",
        ]
        for row in rows
    ]
    return table([key.capitalize(), *_HEADER], cells)
