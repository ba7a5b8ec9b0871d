-- One row for each order line, in euros.
CREATE TABLE marts.fct_orders AS
SELECT
    l.order_line_id,
    o.order_id,
    o.customer_id,
    o.order_date,
    o.status,
    l.sku,
    l.line_amount * r.rate_to_eur AS net_amount,
    l.tax_amount * r.rate_to_eur AS vat_amount
FROM staging.stg_order_lines AS l
JOIN staging.stg_orders AS o ON o.order_id = l.order_id
JOIN erp.exchange_rate AS r ON r.currency = o.currency AND r.rate_date = o.order_date;
