"""Keeping passwords and alert tokens out of every message."""

import re
from urllib.parse import parse_qsl, quote, quote_plus, unquote

from nightly_bandit.settings import Settings

_SECRET_PARAMETER = re.compile("pass|pwd|token|secret|key|credential", re.IGNORECASE)


def secrets_of(settings: Settings) -> list[str]:
    """Every secret in the settings, in each spelling that a library may print, longest first."""
    routes = [
        url.get_secret_value() for url in (*settings.alerts.urls, *settings.alerts.notify_urls)
    ]
    found = list(routes)
    for url in (settings.warehouse.url.get_secret_value(), settings.store.url, *routes):
        found += re.findall(r"://[^:/@]*:(.+)@", url)
        query = parse_qsl(url.partition("?")[2])
        found += [value for name, value in query if _SECRET_PARAMETER.search(name)]
    for url in routes:  # a token may be the user, the host or any part of the path
        parts = re.split("[/@:]", url.partition("://")[2].partition("?")[0])
        found += [part for part in parts if len(part) >= 8 and "." not in part]
    plain = {*found, *map(unquote, found)}
    spellings = {*plain, *(quote(s, safe="") for s in plain), *map(quote_plus, plain)}
    return sorted(spellings, key=len, reverse=True)


def redact(text: str, settings: Settings) -> str:
    for secret in secrets_of(settings):
        # A very short password is hidden only as a whole word, or no message could be read.
        pattern = re.escape(secret) if len(secret) > 3 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        text = re.sub(pattern, "***", text)
    return text
