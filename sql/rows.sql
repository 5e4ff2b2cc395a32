{#- The log rows that bear on one day, under our names. Times are microseconds since 1970, UTC.
    Impressions that lack an id or a story are left out. -#}
{%- macro flag(condition) -%}
    {{ "CASE WHEN " ~ condition ~ " THEN 1 ELSE 0 END" if condition else 0 }}
{%- endmacro -%}
{%- set rescanned = engine.rescanned if impressions.is_table and only_readers is not defined -%}

logged_rows AS {{ rescanned }} (
    SELECT
        {{ impressions.key("impression_id") }} AS impression_id,
        {{ impressions.micros(day.start, day.end) }} AS shown_us,
        {{ impressions.value("story_id") }} AS story_id,
        {%- for alias, name in carried.items() %}
        {{ impressions.value(name) }} AS {{ alias }},
        {%- endfor %}
        {%- for alias, name in numbers.items() %}
        {{ impressions.number(name) }} AS {{ alias }},
        {%- endfor %}
        {%- if finishes_by_reader %}
        {{ impressions.key("reader_id") }} AS reader_key,
        {{ impressions.key("story_id") }} AS story_key,
        {%- endif %}
        {%- if ranked %}
        {% include "listed_ahead.sql" %} AS listed_ahead,
        {%- endif %}
        {{ flag("random_bucket" in impressions and impressions.is_true("random_bucket")) }} AS random_bucket,
        {{ flag("candidates" in impressions and impressions.present("candidates")) }} AS has_candidates,
        {{ flag("leader_id" in impressions and impressions.present("leader_id")) }} AS has_leader,
        {{ flag("snapshot_id" in impressions and impressions.present("snapshot_id")) }} AS has_snapshot
    FROM {{ impressions }}
    WHERE {{ impressions.during(day.start, day.end) }}
        AND {{ impressions.present("impression_id") }} AND {{ impressions.present("story_id") }}
        {%- if only_readers is defined %}
        AND {{ impressions.key("reader_id") }} IN (SELECT reader_key FROM {{ only_readers }})
        {%- endif %}
    {%- if ranked and engine.computed_once %}
    {{ engine.computed_once }}
    {%- endif %}
),

impression_rows AS {{ rescanned }} (
    SELECT
        {%- if ranked %}
        1 + LENGTH(listed_ahead) - LENGTH(REPLACE(listed_ahead, ',', '')) AS place,
        {%- if whole_lists %}
        listed_ahead AS ahead,
        {%- else %}
        -- `Policy` lists only approved stories. Other lists, and a sample of its, are looked through.
        CASE WHEN has_leader + has_snapshot = 0 OR random_bucket = 1 THEN listed_ahead END AS ahead,
        {%- endif %}
        {%- endif %}
        impression_id, shown_us, {{ logged | join(", ") }}
    FROM logged_rows
),

finish_rows AS (
    SELECT
        {%- if finishes_by_reader %}
        {{ finishes.key("reader_id") }} AS reader_key,
        {{ finishes.key("story_id") }} AS story_key,
        {%- else %}
        {{ finishes.key("impression_id") }} AS impression_id,
        {%- endif %}
        {{ finishes.micros(day.start, day.complete) }} AS finished_us,
        {{ finishes.value("progress") if "progress" in finishes else 1 }} AS progress
    FROM {{ finishes }}
    WHERE {{ finishes.during(day.start, day.complete) }}
)
