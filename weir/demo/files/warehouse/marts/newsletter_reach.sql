CREATE VIEW marts.newsletter_reach AS
SELECT country_code, count(DISTINCT email) AS addresses
FROM marts.dim_customers
WHERE wants_newsletter
GROUP BY country_code;
