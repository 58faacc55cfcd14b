-- For bench/scale. Ranks long rows in many small groups, so that stored values come in all sizes.
CREATE TABLE output (section STRING, articles BIGINT, likes BIGINT, letters BIGINT) WITH ($output);

INSERT INTO output
SELECT
  section,
  COUNT(*),
  SUM(CAST(like_count AS BIGINT)),
  SUM(CAST(CHAR_LENGTH(body) + CHAR_LENGTH(summary) AS BIGINT))
FROM (
  SELECT
    *,
    ROW_NUMBER() OVER (PARTITION BY MOD(read_count, 30000) ORDER BY like_count, article_id) AS place
  FROM articles
)
WHERE place <= 3
GROUP BY section;
