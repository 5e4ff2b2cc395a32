{#- The log rows that bear on one day, under our names. Times are microseconds since 1970, UTC.
    `carried` lists the other impressions columns that the query wants. -#}
impression_rows AS {{ engine.rescanned if impressions.is_table }} (
    SELECT
        {{ impressions.key("impression_id") }} AS impression_id,
        {{ impressions.micros(day.start, day.end) }} AS shown_us,
        {%- for name, expression in carried.items() %}
        {{ expression }} AS {{ name }},
        {%- endfor %}
        {%- if finishes_by_reader %}
        {{ impressions.key("reader_id") }} AS reader_key,
        {{ impressions.key("story_id") }} AS story_key,
        {%- endif %}
        {{ impressions.value("story_id") }} AS story_id,
        -- Filters say `<> 0`: PostgreSQL would plan `= 1` for one row in 200.
        CASE WHEN {{ impressions.present("impression_id") }} AND {{ impressions.present("story_id") }}
            THEN 1 ELSE 0 END AS has_ids
    FROM {{ impressions }}
    WHERE {{ impressions.during(day.start, day.end) }}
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
),

repeated_ids AS (
    SELECT impression_id
    FROM impression_rows
    WHERE has_ids <> 0
    GROUP BY impression_id
    HAVING COUNT(*) > 1
)
