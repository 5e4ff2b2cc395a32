{#- The one definition of a visit: a row for each impression of the day, with its reward.
    Other queries begin `WITH {% include "visits.sql" %}` and select from `visits`. The progress
    rows of each visit are in `credited_rows`. -#}
{%- set logged = ["story_id"]
    + (["reader_key", "story_key"] if finishes_by_reader else [])
    + carried | list
    + numbers | list
    + ["random_bucket", "has_candidates", "has_leader", "has_snapshot"] -%}
{%- set content = logged + (["place", "ahead"] if ranked else []) -%}
{% include "rows.sql" %},

repeated_ids AS (
    SELECT impression_id
    FROM impression_rows
    GROUP BY impression_id
    HAVING COUNT(*) > 1
),

-- Only the few rows whose id repeats are sorted.
repeated_rows AS (
    SELECT
        i.*,
        -- Rows of the same instant are ordered by content, so every engine keeps the same one.
        ROW_NUMBER() OVER (
            PARTITION BY i.impression_id
            ORDER BY
                shown_us
                {%- for name in content %},
                {{ engine.sortable(name) }}
                {%- endfor %}
        ) AS position_in_id,
        COUNT(*) OVER (PARTITION BY i.impression_id) AS copies,
        COUNT(*) OVER (PARTITION BY i.impression_id, {{ engine.text.format("story_id") }}) AS with_same_story,
        COUNT(*) OVER (
            PARTITION BY i.impression_id
            {%- for name in ["story_id"] + features %}, {{ engine.text.format(name) }}{% endfor %}
        ) AS with_same_context
    FROM impression_rows AS i
    WHERE i.impression_id IN (SELECT impression_id FROM repeated_ids)
),

-- An id counts once: its earliest row.
first_shows AS (
    SELECT
        i.impression_id, shown_us, {{ content | join(", ") }},
        0 AS conflicting,
        0 AS inconsistent
    FROM impression_rows AS i
    LEFT JOIN repeated_ids AS r ON r.impression_id = i.impression_id
    WHERE r.impression_id IS NULL
    UNION ALL
    SELECT
        impression_id, shown_us, {{ content | join(", ") }},
        CASE WHEN with_same_story < copies THEN 1 ELSE 0 END AS conflicting,
        CASE WHEN with_same_context < copies THEN 1 ELSE 0 END AS inconsistent
    FROM repeated_rows
    WHERE position_in_id = 1
),
{%- if finishes_by_reader %}

{% include "credit_by_reader.sql" %},
{%- else %}

credited_rows AS (
    SELECT impression_id, finished_us, progress FROM finish_rows
),
{%- endif %}

finished_rows AS (
    SELECT impression_id, finished_us, progress
    FROM credited_rows
    WHERE progress >= {{ min_progress }} AND progress < 1e30  -- NaN sorts above every number
),

-- An id's finishes share out all time between them, so that a show joins exactly one: the first
-- at or after it, or else the last.
ordered_finishes AS (
    SELECT
        impression_id,
        finished_us,
        COALESCE(LAG(finished_us) OVER (PARTITION BY impression_id ORDER BY finished_us), 0) AS after_us,
        CASE
            WHEN LEAD(finished_us) OVER (PARTITION BY impression_id ORDER BY finished_us) IS NULL
            THEN {{ day.end_us }} ELSE finished_us
        END AS until_us,
        MAX(progress) OVER (PARTITION BY impression_id) AS progress,
        -- Those that `totals.sql` counts as the day's own. The rest of its count had no show.
        COUNT(CASE WHEN finished_us >= {{ day.start_us + wait_us }} AND finished_us < {{ day.end_us }} THEN 1 END)
            OVER (PARTITION BY impression_id) AS own_finishes
    FROM finished_rows
),

visits AS (
    SELECT
        s.*,
        {#- A whole multiple is divided, since an engine may round a quotient up to the next hour. #}
        {%- set clock = day.since_midnight("s.shown_us") %}
        ({{ clock }} - MOD({{ clock }}, 3600000000)) / 3600000000 AS local_hour,
        CASE WHEN f.finished_us - s.shown_us BETWEEN 0 AND {{ wait_us }} THEN 1 ELSE 0 END AS reward,
        f.finished_us - s.shown_us AS delay_us,
        f.progress,
        f.own_finishes
    FROM first_shows AS s
    LEFT JOIN ordered_finishes AS f
        ON f.impression_id = s.impression_id
        AND s.shown_us > f.after_us
        AND s.shown_us <= f.until_us
)
