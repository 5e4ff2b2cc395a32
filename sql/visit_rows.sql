-- One day's visits, a row each, for evaluation and for the guard's candidates.
WITH {% include "visits.sql" %}

SELECT story_id, shown_us, local_hour, reward{% for name in carried %}, {{ name }}{% endfor %}
FROM visits
{%- if sample %}
-- A fixed scatter over the day, even where times are logged in whole seconds.
WHERE MOD(shown_us, {{ sample }}) = 0
{%- endif %}
