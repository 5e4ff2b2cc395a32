-- All that training fetches: one day's shows and finishes, for each story and context.
{%- set by_reader = "reader_id" in carried %}
{%- set feature_columns = carried | reject("in", detail + ["reader_id"]) | list %}
{%- set groups = ["story_id", "local_hour", "conflicting"] + detail + (["place", "ahead"] if ranked else []) %}
WITH {% include "visits.sql" %},
{%- if by_reader %}

{% include "heavy_readers.sql" %},
{%- endif %}

binned AS (
    SELECT
        {%- for name in feature_columns %}
        {%- if name not in bins %}
        {{ name }},
        {%- else %}
        {%- set is_text = impressions[carried[name]].kind == "text" %}
        {%- set value = "'{}'" if is_text else engine.double %}
        CASE
            {%- if is_text %}
            WHEN {{ name }}_number IS NULL THEN {{ name }}
            {%- endif %}
            WHEN NOT ABS({{ name }}_number) < {{ as_double(limits.LARGEST_NUMBER) }} THEN NULL  -- NaN, or infinite
            {%- for edge, number in bins[name].steps %}
            WHEN {{ name }}_number < {{ as_double(edge) }} THEN {{ value.format(as_double(number)) }}
            {%- endfor %}
        END AS {{ name }},
        {%- endif %}
        {%- endfor %}
        {{ "h.heavy_reader" if by_reader else "0 AS heavy_reader" }},
        {{ groups | join(", ") }},
        shown_us, reward, delay_us, progress, own_finishes,
        inconsistent, random_bucket, has_candidates, has_leader, has_snapshot
    FROM visits AS v
    {%- if by_reader %}
    LEFT JOIN heavy_readers AS h ON h.reader_id = v.reader_id
    {%- endif %}
)

SELECT
    {{ (groups + feature_columns) | join(", ") }}, heavy_reader,
    COUNT(*) AS shows,
    COUNT(CASE WHEN reward = 1 THEN 1 END) AS finishes,
    COUNT(CASE WHEN delay_us < 0 THEN 1 END) AS early,
    COUNT(CASE WHEN delay_us > {{ wait_us }} THEN 1 END) AS late,
    COUNT(CASE WHEN reward = 1 AND progress > 1.5 THEN 1 END) AS over_scale,  -- as on a 0-100 scale
    COUNT(CASE WHEN random_bucket = 1 THEN 1 END) AS bucket_shows,
    COUNT(CASE WHEN random_bucket = 1 AND reward = 1 THEN 1 END) AS bucket_finishes,
    COUNT(CASE WHEN has_candidates = 1 THEN 1 END) AS with_candidates,
    COUNT(CASE WHEN has_leader = 1 THEN 1 END) AS with_leader,
    COUNT(CASE WHEN has_snapshot = 1 THEN 1 END) AS with_snapshot,
    COUNT(CASE WHEN inconsistent = 1 THEN 1 END) AS inconsistent,
    SUM(own_finishes) AS own_finishes,
    {%- if with_log_rows %}
    -- As in `checksums.sql`. Should the two differ, a loader was at work between them.
    (SELECT COUNT(*) FROM {{ impressions }} WHERE {{ impressions.during(day.start, day.end) }})
        + (SELECT COUNT(*) FROM finish_rows) AS log_rows,
    {%- endif %}
    {{ "MAX(shown_us)" if detailed else 0 }} AS last_shown_us
FROM binned
GROUP BY {{ (groups + feature_columns) | join(", ") }}, heavy_reader
{%- if ranked %},
    has_leader, has_snapshot  -- places are corrected by who chose, with or without detail
{%- endif %}
