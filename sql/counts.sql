-- All that training fetches: one day's shows and finishes for each story and context.
WITH {% include "visits.sql" %}

SELECT
    {{ groups | join(", ") }},
    COUNT(*) AS shows,
    SUM(reward) AS finishes,
    SUM(CASE WHEN progress > 1.5 THEN 1 ELSE 0 END) AS over_scale,  -- as on a 0-100 scale
    SUM(random_bucket) AS bucket_shows,
    SUM(random_bucket * reward) AS bucket_finishes,
    SUM(has_snapshot) AS with_snapshot,
    MAX(shown_us) AS last_shown_us
FROM visits
GROUP BY {{ groups | join(", ") }}
