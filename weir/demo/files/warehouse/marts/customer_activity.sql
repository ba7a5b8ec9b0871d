CREATE VIEW marts.customer_activity AS
SELECT customer_id, 'order' AS kind, status, order_date AS happened_on FROM staging.stg_orders
UNION ALL
SELECT customer_id, 'ticket', status, CAST(opened_at AS date) FROM crm.support_ticket;
