CREATE TABLE marts.dim_customers AS
SELECT * FROM staging.stg_customers;
