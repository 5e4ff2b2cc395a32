"""The store: a folder or bucket of files that are written once. There are no locks."""

from nightly_bandit.store.files import Files
from nightly_bandit.store.reviews import Review, Reviews
from nightly_bandit.store.snapshots import Publication, Snapshots

__all__ = ["Files", "Publication", "Review", "Reviews", "Snapshots"]
