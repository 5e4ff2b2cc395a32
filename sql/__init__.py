"""The warehouse queries, shipped as `nightly_bandit.sql`."""
