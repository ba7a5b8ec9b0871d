CREATE VIEW marts.support_contacts AS
SELECT customer_id, left(email, 2) || '***' AS email_hint, country_code
FROM marts.dim_customers;
