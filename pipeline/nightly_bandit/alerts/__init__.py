"""Telling on-call."""

from nightly_bandit.record import NightRecord
from nightly_bandit.settings import Settings


def alert_night(settings: Settings, record: NightRecord) -> list[str]:
    """Send what this night calls for. Returns a message for each delivery that failed."""
    if record.guard != "tripped" and not record.error or not settings.alerts.urls:
        return []
    import apprise

    routes = apprise.Apprise([url.get_secret_value() for url in settings.alerts.urls])
    title = record.error or f"Exploration {record.exploration_share:.1%} on {record.day}"
    return [] if routes.notify(body=title, title=title) else ["An alert was not delivered."]
