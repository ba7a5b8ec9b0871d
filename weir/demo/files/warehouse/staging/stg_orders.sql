CREATE VIEW staging.stg_orders AS
SELECT
    order_id,
    customer_id,
    partner_code,
    order_status AS status,
    currency,
    CAST(ordered_at AS date) AS order_date
FROM erp.sales_order
WHERE order_status <> 'draft';
