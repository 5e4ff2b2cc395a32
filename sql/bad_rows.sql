-- How many of one day's rows were dropped, or earned nothing, and why.
WITH {% include "rows.sql" %},

{%- set keys = ["reader_key", "story_key"] if finishes_by_reader else ["impression_id"] %}
{%- set content = ["story_id"] + features %}

repeats AS (
    SELECT impression_id, SUM(copies) AS copies, COUNT(*) AS versions
    FROM (
        SELECT i.impression_id, COUNT(*) AS copies
        FROM impression_rows AS i
        JOIN repeated_ids AS r ON r.impression_id = i.impression_id
        WHERE has_ids <> 0
        GROUP BY i.impression_id, {{ content | join(", ") }}
    ) AS versions_of_id
    GROUP BY impression_id
),

-- Early in the day a finish may be yesterday's, so only later ones are looked for.
later_finishes AS (
    SELECT * FROM finish_rows
    WHERE finished_us >= {{ day.start_us + wait_us }} AND finished_us < {{ day.end_us }}
)

SELECT
    (SELECT COUNT(*) FROM impression_rows WHERE has_ids = 0) AS impressions_without_ids,
    (SELECT COALESCE(SUM(copies - 1), 0) FROM repeats) AS repeated_impressions,
    (SELECT COUNT(*) FROM repeats WHERE versions > 1) AS conflicting_repeats,
    (
        SELECT COUNT(*) FROM later_finishes AS f
        WHERE NOT EXISTS (
            SELECT 1 FROM impression_rows AS i
            WHERE {% for key in keys %}{{ " AND " if not loop.first }}i.{{ key }} = f.{{ key }}{% endfor %}
        )
    ) AS finishes_without_impression,
    (
        SELECT COUNT(*) FROM finish_rows
        WHERE finished_us < {{ day.end_us }} AND NOT COALESCE(progress >= 0 AND progress <= 1, FALSE)
    ) AS bad_progress,
    {%- if "propensity" in impressions %}
    (
        SELECT COUNT(*) FROM impression_rows
        WHERE NOT COALESCE(propensity > 0 AND propensity <= 1, FALSE)
    )
    {%- else %} 0 {%- endif %} AS bad_propensities
