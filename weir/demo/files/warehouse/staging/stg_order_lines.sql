CREATE VIEW staging.stg_order_lines AS
SELECT
    order_line_id,
    order_id,
    sku,
    quantity,
    quantity * unit_price - coalesce(discount, 0) AS line_amount,
    tax_amount
FROM erp.order_line;
