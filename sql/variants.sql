-- One day's shows and finishes for each variant, and with `by_reader` for each of its readers.
WITH {% include "visits.sql" %},

labelled AS (
    SELECT
        COALESCE(TRIM({{ engine.text.format("variant") }}), '') AS variant,
        {%- if by_reader %}
        COALESCE(TRIM({{ engine.text.format("reader_id") }}), '') AS reader_id,
        {%- endif %}
        reward
    FROM visits
)

SELECT variant{{ ", reader_id" if by_reader else "" }}, COUNT(*) AS shows, SUM(reward) AS finishes
FROM labelled
GROUP BY variant{{ ", reader_id" if by_reader else "" }}
