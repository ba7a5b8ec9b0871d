CREATE TABLE marts.vat_by_country AS
SELECT
    date_trunc('quarter', f.order_date) AS quarter,
    c.country_code,
    sum(f.net_amount) AS taxable_sales,
    sum(f.vat_amount) AS vat_due
FROM marts.fct_orders AS f
JOIN marts.dim_customers AS c USING (customer_id)
WHERE f.status IN ('shipped', 'delivered')
GROUP BY 1, 2;
