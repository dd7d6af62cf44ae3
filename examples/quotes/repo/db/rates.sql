-- Stands for a query that takes 50 to 150 ms. `slowness` is how a bad minute is made.
CREATE TABLE slowness (factor float);
INSERT INTO slowness VALUES (1);

CREATE FUNCTION rate(item int) RETURNS int AS $$
  SELECT pg_sleep((0.05 + 0.1 * random()) * factor) FROM slowness;
  SELECT 100 + item;
$$ LANGUAGE sql;
