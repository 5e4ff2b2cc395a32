-- When the logs end, in microseconds since 1970; by the wall clock if the column has no zone.
{%- set micros = engine.zoned_micros if impressions.time.kind == "zoned" else engine.naive_micros %}
SELECT {{ micros.format("newest") }} AS newest_us
FROM (SELECT MAX({{ impressions.time.sql }}) AS newest FROM {{ impressions }}) AS logs
