CREATE VIEW staging.stg_customers AS
SELECT
    customer_id,
    full_name,
    lower(email) AS email,
    country_code,
    CASE customer_status
        WHEN 'A' THEN 'active'
        WHEN 'P' THEN 'paused'
        ELSE 'closed'
    END AS status,
    coalesce(newsletter, false) AS wants_newsletter,
    CAST(signed_up_at AS date) AS signed_up_on
FROM crm.customer;
