-- DuckDB only: a CSV or JSON Lines source is parsed once. Where the settings give only its path,
-- its `columns` arrive as text, so that ids such as 007 stay whole.
CREATE TABLE {{ table }} AS
SELECT
{%- for name, column in (columns or {}).items() %}
    {%- if name in ("shown_at", "finished_at") %}
    CASE
        WHEN TRIM({{ column }}) = '' THEN NULL
        -- 01/02/03 would be read as some date, and perhaps not the one meant.
        WHEN {{ column }} IS NULL
            OR REGEXP_MATCHES({{ column }}, '^\s*\d{4}[-/]\d\d?[-/]\d\d?[ T]\d')
            AND NOT REGEXP_MATCHES({{ column }}, '\d ?[A-Za-z]{2,4}\s*$')
            OR REGEXP_MATCHES({{ column }}, '^\s*\d{4}-.* (UTC|GMT)\s*$')
        THEN CAST({{ column }} AS TIMESTAMPTZ)
        ELSE ERROR('{{ name }} holds ''' || {{ column }} || ''', not a time such as 2026-03-14 21:05:00')
    END
    {%- elif name in ("progress", "propensity") %}
    CASE
        WHEN TRIM({{ column }}) = '' THEN NULL
        WHEN {{ column }} IS NULL OR TRY_CAST({{ column }} AS DOUBLE) IS NOT NULL
        THEN CAST({{ column }} AS DOUBLE)
        ELSE ERROR('{{ name }} holds ''' || {{ column }} || ''', not a number such as 0.7')
    END
    {%- elif name in ("impression_id", "story_id", "leader_id", "reader_id") %}
    -- pandas writes the integers of a column that has a null as 17.0.
    REGEXP_REPLACE(TRIM({{ column }}), '^(\d+)\.0$', '\1')
    {%- else %}
    TRIM({{ column }})
    {%- endif %} AS {{ column }}{{ "," if not loop.last }}
{%- else %} *
{%- endfor %}
FROM {{ relation }}
