-- No rows: only the names and types of a source's columns.
SELECT * FROM {{ relation }} WHERE 1 = 0
