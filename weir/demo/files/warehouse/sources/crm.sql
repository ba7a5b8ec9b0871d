CREATE TABLE crm.customer (
    customer_id     bigint PRIMARY KEY,
    full_name       varchar(200),
    email           varchar(200),
    country_code    char(2),
    customer_status varchar(10),
    newsletter      boolean,
    fax_number      varchar(30),
    signed_up_at    timestamptz
);

CREATE TABLE crm.support_ticket (
    ticket_id   bigint PRIMARY KEY,
    customer_id bigint,
    category    varchar(20),
    subject     varchar(200),
    status      varchar(20),
    opened_at   timestamptz
);
