"""What a night has to say, apart from who hears it. docs/runbook.md has an entry for each cause."""

from dataclasses import dataclass
from textwrap import shorten
from typing import Literal

from nightly_bandit.data.percent import percent, percent_beside, percent_setting
from nightly_bandit.store.night_record import Finding, GuardResult, NightRecord, Segment

NIGHT = "night"  # failed, held, killed or late: one incident, whichever comes first
EXPLORATION = "exploration"
EXPLORATION_UNKNOWN = "exploration-unknown"
REVIEW = "review"  # review status is not going out, by night or by `sync-stories`
_LISTED = 5


@dataclass(frozen=True)
class Alert:
    cause: str
    pages: bool
    title: str
    body: str
    once: bool = False  # each route hears it once, and it is no incident


@dataclass(frozen=True)
class Message:
    kind: Literal["failure", "warning", "info", "success"]  # Apprise's; success resolves
    incident: str  # the key under which a pager opens, and later resolves, one incident
    title: str
    body: str


def alerts_of(record: NightRecord) -> list[Alert]:
    alerts = [_unpublished(record, record.error)] if record.error else []
    if result := record.exploration:
        if result.verdict == "tripped":
            alerts.append(_tripped(record, result))
        elif result.leader_from and result.why_unknown:
            alerts.append(_cannot_tell(record, result.why_unknown))
    findings = [each for each in record.findings if each.severity != "note"]
    for cause in dict.fromkeys(each.cause for each in findings):
        if not (record.error and cause == NIGHT):
            alerts.append(_found(record, [each for each in findings if each.cause == cause]))
    return alerts


def clears(record: NightRecord, cause: str) -> bool:
    """Whether the night looked for that fault and did not find it."""
    found = {each.cause for each in record.findings if each.severity != "note"}
    if record.error or cause in found:
        return False
    if cause == EXPLORATION:
        return record.guard == "ok"
    return cause == NIGHT or "inspection" not in found


def review_alert(problem: str) -> Alert:
    title, rest = _headline(f"Review status is not going out: {problem}")
    lines = [rest, "Policy goes on with the last review list, so a takedown may be waiting."]
    return Alert(REVIEW, True, title, "\n".join(filter(None, lines)))


def worst_segments(result: GuardResult) -> list[Segment]:
    """Those with the most exploring visits beyond the cap: neither merely large nor tiny."""
    return sorted(result.segments, key=lambda s: s.impressions * (result.cap - s.share))[:_LISTED]


def _unpublished(record: NightRecord, error: str) -> Alert:
    named = f"Night {record.day} "
    ended = "is held" if record.outcome == "held" else record.outcome
    said = error if error.startswith(named) else f"{named}{ended}: {error}"
    title, rest = _headline(said)
    lines = [rest, "Nothing was published, so readers are still served by the last snapshot."]
    if record.outcome != "held":  # a held night's error has its own command
        lines.append(
            "What to do: fix the cause, then clear the run in Airflow, or "
            f"`nightly-bandit run --day {record.day}`."
        )
    return Alert(NIGHT, True, title, "\n".join(filter(None, lines)))


def _tripped(record: NightRecord, result: GuardResult) -> Alert:
    share = result.share or 0
    segments = [f"{s.feature} {s.level} {percent(s.share, 0)}" for s in worst_segments(result)]
    lines = [
        f"Of {result.impressions:,} impressions, {round(share * result.impressions):,} did not "
        f"show the leader (leader from: {result.leader_from})."
        + (f" Cost: about {result.finishes_lost:,.0f} finishes." if result.finishes_lost else ""),
        # Before the lists, as a pager cuts long messages short.
        "What to do: check that the app shows what Policy.choose returns. To stop exploring now, "
        "load the Policy with budget=0; if a snapshot is at fault, `nightly-bandit snapshots "
        "rollback DAY`.",
        f"Worst segments: {', '.join(segments) or 'none, as there are no features'}",
        f"Stories explored: {_counted(result.stories)}",
        f"Served by: {_counted(result.served_by) or 'unknown, as no snapshot_id was logged'}",
        f"Published all the same: {record.snapshot}{' (live)' * record.live}",
    ]
    title = (
        f"Exploration {percent_beside(share, result.cap)} on {record.day}, "
        f"cap {percent_setting(result.cap)}"
    )
    return Alert(EXPLORATION, True, title, "\n".join(" ".join(line.split()) for line in lines))


def _cannot_tell(record: NightRecord, why: str) -> Alert:
    title = f"The guard cannot tell how much of {record.day} explored"
    body = (
        f"{why}\nWhat to do: log `leader_id` or `candidates` with every impression. "
        "`Decision.log_row()` has all that the guard needs."
    )
    return Alert(EXPLORATION_UNKNOWN, False, title, body, once=True)


def _found(record: NightRecord, findings: list[Finding]) -> Alert:
    first = findings[0]
    title = _one_line(first.message)
    lines = [each.message for each in findings if each.message != title]
    lines += [f"What to do: {fix}" for fix in dict.fromkeys(f.mend for f in findings) if fix]
    lines.append(f"The night was {'not ' if record.error else ''}published.")
    pages = any(each.severity == "page" for each in findings)
    return Alert(first.cause, pages, title, "\n".join(lines), first.once)


def _headline(text: str) -> tuple[str, str]:
    """The first sentence as a title, and what that leaves unsaid."""
    first_sentence, _, rest = text.partition(". ")
    title = _one_line(first_sentence.rstrip("."))
    return title, rest if title == first_sentence.rstrip(".") else text


def _counted(tally: dict[str, int]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in list(tally.items())[:_LISTED])


def _one_line(text: str) -> str:
    return shorten(text, 200, placeholder=" ...")
