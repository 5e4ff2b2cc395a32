-- For PostgreSQL. Every query filters these columns to about one day, so with the indexes a night
-- costs the same whatever history the tables hold. Column stores need the tables partitioned or
-- clustered by the same columns; DuckDB needs only rows loaded in time order.

CREATE INDEX impressions_shown_at ON impressions (shown_at);
CREATE INDEX finishes_finished_at ON finishes (finished_at);
