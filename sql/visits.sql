{#- The one definition of a visit: a row for each impression of the day, with its reward.
    Other queries begin `WITH {% include "visits.sql" %}` and select from `visits`. -#}
{% include "rows.sql" %},

{%- set content = ["story_id"] + (["reader_key", "story_key"] if finishes_by_reader else [])
    + carried | list %}
{%- set columns = ["impression_id", "shown_us"] + content %}

-- An id counts once: its earliest row. Only the few ids that repeat are sorted.
first_shows AS (
    SELECT i.{{ columns | join(", i.") }}
    FROM impression_rows AS i
    LEFT JOIN repeated_ids AS r ON r.impression_id = i.impression_id
    WHERE has_ids <> 0 AND r.impression_id IS NULL
    UNION ALL
    SELECT {{ columns | join(", ") }}
    FROM (
        SELECT i.*, ROW_NUMBER() OVER (
            PARTITION BY i.impression_id
            -- Rows of the same instant are ordered by content, so every engine keeps the same one.
            ORDER BY shown_us{% for name in content %},
                {{ engine.sortable(name) }}{% endfor %}
        ) AS position_in_id
        FROM impression_rows AS i
        JOIN repeated_ids AS r ON r.impression_id = i.impression_id
        WHERE has_ids <> 0
    ) AS ranked
    WHERE position_in_id = 1
),

{%- if finishes_by_reader %}

-- A finish belongs to the reader's latest show of the story, which may fall after midnight.
shows_until_next AS (
    SELECT impression_id, reader_key, story_key, shown_us, LEAD(shown_us) OVER (
        PARTITION BY reader_key, story_key ORDER BY shown_us, {{ engine.sortable("impression_id") }}
    ) AS next_us
    FROM (
        SELECT impression_id, reader_key, story_key, shown_us FROM first_shows
        UNION ALL
        SELECT NULL, reader_key, story_key, shown_us
        FROM (
            SELECT
                {{ impressions.key("reader_id") }} AS reader_key,
                {{ impressions.key("story_id") }} AS story_key,
                {{ impressions.micros(day.end, day.complete) }} AS shown_us,
                ROW_NUMBER() OVER (
                    PARTITION BY {{ impressions.key("impression_id") }}
                    ORDER BY {{ impressions.time.sql }},
                        {{ engine.sortable(impressions.value("story_id")) }},
                        {{ engine.sortable(impressions.key("reader_id")) }}
                ) AS position_in_id
            FROM {{ impressions }}
            WHERE {{ impressions.during(day.end, day.complete) }}
                AND {{ impressions.present("impression_id") }} AND {{ impressions.present("story_id") }}
        ) AS after_midnight
        WHERE position_in_id = 1
    ) AS shows
),

credited_rows AS (
    SELECT s.impression_id, f.finished_us, f.progress
    FROM finish_rows AS f
    JOIN shows_until_next AS s
        ON s.reader_key = f.reader_key AND s.story_key = f.story_key
        AND f.finished_us >= s.shown_us AND f.finished_us < COALESCE(s.next_us, f.finished_us + 1)
),
{%- else %}

credited_rows AS (SELECT impression_id, finished_us, progress FROM finish_rows),
{%- endif %}

-- Each finish knows the one before it, so a show joins at most one: the first at or after it.
ordered_finishes AS (
    SELECT
        impression_id,
        finished_us,
        COALESCE(LAG(finished_us) OVER (PARTITION BY impression_id ORDER BY finished_us), 0)
            AS previous_us,
        MAX(progress) OVER (
            PARTITION BY impression_id ORDER BY finished_us
            ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING
        ) AS progress
    FROM credited_rows
    WHERE progress >= {{ min_progress }} AND progress < 1e30  -- NaN sorts above every number
),

visits AS (
    SELECT
        s.*,
        CAST(FLOOR({{ day.since_midnight("s.shown_us") }} / 3600000000) AS INTEGER) AS local_hour,
        CASE WHEN f.finished_us IS NULL THEN 0 ELSE 1 END AS reward,
        f.progress
    FROM first_shows AS s
    LEFT JOIN ordered_finishes AS f
        ON f.impression_id = s.impression_id
        AND f.previous_us < s.shown_us
        AND f.finished_us >= s.shown_us
        AND f.finished_us <= s.shown_us + {{ wait_us }}
)
