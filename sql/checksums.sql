-- Whether any of the rows that one day is counted from has changed.
WITH impression_sums AS (
    SELECT
        COUNT(CASE WHEN {{ impressions.during(day.start, day.end) }} THEN 1 END) AS impression_rows,
        COALESCE({{ of_impressions }}, 0) AS impression_checksum
    FROM {{ impressions }}
    WHERE {{ impressions.during(day.start, day.complete if finishes_by_reader else day.end) }}
),

finish_sums AS (
    SELECT COUNT(*) AS finish_rows, COALESCE({{ of_finishes }}, 0) AS finish_checksum
    FROM {{ finishes }}
    WHERE {{ finishes.during(day.start, day.complete) }}
)

SELECT * FROM impression_sums CROSS JOIN finish_sums
