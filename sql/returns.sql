-- How many readers the day before had, and how many of them came back on this day.
WITH earlier AS (
    SELECT DISTINCT {{ impressions.key("reader_id") }} AS reader_key
    FROM {{ impressions }}
    WHERE {{ impressions.during(before.start, before.end) }}
        AND {{ impressions.present("reader_id") }}
),

today AS (
    SELECT {{ impressions.key("reader_id") }} AS reader_key
    FROM {{ impressions }}
    WHERE {{ impressions.during(day.start, day.end) }}
)

SELECT
    (SELECT COUNT(*) FROM earlier) AS readers,
    (SELECT COUNT(*) FROM earlier WHERE reader_key IN (SELECT reader_key FROM today)) AS returned
