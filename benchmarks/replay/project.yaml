# Quillfeather Tea, a fictional online tea shop: its raw tables, its teams and its dbt project. Model-written.

# The folders that each team owns. The project declares the same owners through groups.
teams:
  platform: [models/staging, models/intermediate/core, models/marts/core]
  finance: [models/intermediate/finance, models/marts/finance]
  marketing: [models/intermediate/marketing, models/marts/marketing]
  operations: [models/intermediate/operations, models/marts/operations]
  support: [models/marts/support]

# The team whose code the macros and variables are.
maintainer: platform

# Fills the schema `raw`. Sessions and payments end at the variable `loaded_until`, so that a later load gives the
# incremental models new rows.
raw_sql: |
  create schema if not exists raw;
  create temp macro roll(salt, i, n) as ('0x' || substr(md5(salt || i), 1, 6))::int % n;
  create temp macro pick(salt, i, choices) as choices[1 + roll(salt, i, len(choices))];
  create temp macro moment(i, n) as timestamp '2025-01-01' + to_minutes(i * 259200 // n + roll('minute', i, 90));

  create or replace table raw.customers as
  select i::int as id,
    pick('first', i, ['Ada', 'Bram', 'Cleo', 'Dov', 'Esme', 'Finn', 'Gita']) as first_name,
    pick('last', i, ['Oolong', 'Sencha', 'Assam', 'Rooibos', null]) as last_name,
    case when i % 23 = 0 then null when i % 31 = 0 then 'qa' || i || '@quillfeather.example'
      when i % 7 = 0 then ' Drinker' || i % 150 || '@Example.com' else 'drinker' || i % 150 || '@example.com' end as email,
    pick('country', i, ['GB', 'GB', 'gb', 'DE', 'FR', 'NL', 'US', 'IE', null]) as country,
    pick('optin', i, [true, true, false, null]) as marketing_opt_in,
    pick('referral', i, ['friend', 'podcast', 'market stall', null, null]) as referral_source,
    pick('fax', i, ['000', null, null]) as fax,
    moment(i, 200) - interval 180 day as created_at,
    i % 41 = 0 as _deleted
  from range(1, 201) t(i);

  create or replace table raw.products as
  select i::int as id, 'Blend no. ' || i as name,
    pick('category', i, ['black', 'green', 'herbal', 'teaware', 'black', null]) as category,
    400 + 50 * roll('price', i, 40) as price_cents,
    case when i % 11 > 0 then 150 + 10 * roll('cost', i, 25) end as cost_cents,
    pick('grams', i, [50, 100, 250, null]) as weight_grams, i % 9 > 0 as is_active
  from range(1, 31) t(i);

  create or replace table raw.orders as
  select i::int as id, case when i % 37 > 0 then 1 + roll('buyer', i, 180) end as customer_id,
    pick('status', i, ['delivered', 'delivered', 'Delivered', 'delivered', 'shipped', 'placed', 'cancelled', 'returned'])
      as status,
    pick('code', i, ['WELCOME10', 'SPRING', null, null, null]) as discount_code,
    pick('shipping', i, [0, 395, 395, 695, null]) as shipping_cents, moment(i, 600) as ordered_at
  from range(1, 601) t(i);

  create or replace table raw.order_items as
  select i::int as id, 1 + roll('order', i, 600) as order_id, 1 + roll('product', i, 28) as product_id,
    1 + roll('quantity', i, 4) as quantity, 400 + 50 * roll('unit', i, 40) as unit_price_cents,
    pick('discount', i, [0, 0, 100, 250, null]) as discount_cents
  from range(1, 1401) t(i);

  create or replace table raw.payments as
  select i::int as id, (1 + (i - 1) * 6 // 7)::int as order_id,
    pick('method', i, ['card', 'card', 'wallet', 'gift_card', 'bank_transfer']) as method,
    pick('state', i, ['succeeded', 'succeeded', 'succeeded', 'succeeded', 'failed', 'pending']) as state,
    500 + 5 * roll('amount', i, 1500) as amount_cents, pick('fee', i, [20, 35, 60, null]) as fee_cents,
    moment(i, 700) as paid_at
  from range(1, 701) t(i) where moment(i, 700) < getvariable('loaded_until');

  create or replace table raw.refunds as
  select i::int as id, 1 + 5 * roll('refunded', i, 110) as order_id, 200 + 25 * roll('refund', i, 60) as amount_cents,
    pick('reason', i, ['damaged', 'late', 'changed mind', null]) as reason,
    pick('outcome', i, ['approved', 'approved', 'approved', 'rejected']) as state, moment(i, 70) as created_at
  from range(1, 71) t(i);

  create or replace table raw.shipments as
  select i::int as id, (case when i <= 520 then i else 1 + roll('split', i, 520) end)::int as order_id,
    pick('carrier', i, ['HRN', 'HRN', 'SNL', 'OWL', 'BKE']) as carrier, pick('depot', i, ['north', 'south']) as warehouse,
    moment(i, 600) + interval 1 day as shipped_at,
    case when i % 13 > 0 then moment(i, 600) + to_days(2 + roll('transit', i, 6)) end as delivered_at,
    250 + 10 * roll('postage', i, 30) as cost_cents
  from range(1, 561) t(i);

  create or replace table raw.subscriptions as
  select i::int as id, 1 + roll('subscriber', i, 200) as customer_id,
    pick('plan', i, ['taster', 'regular', 'regular', 'connoisseur']) as plan,
    pick('monthly', i, [900, 1500, 2400]) as monthly_price_cents, moment(i, 120)::date as started_on,
    case when i % 4 = 0 then moment(i, 120)::date + 20 + roll('tenure', i, 70) end as cancelled_on
  from range(1, 121) t(i);

  -- The tracker delivers some sessions twice.
  create or replace table raw.sessions as
  select 's' || i as id, case when i % 3 > 0 then 1 + roll('visitor', i, 200) end as customer_id,
    pick('source', i, ['searchly', 'Searchly', 'facegram', 'newsletter', 'teablog', 'podpod', null]) as utm_source,
    pick('campaign', i, ['spring', 'brand', 'winback', null]) as utm_campaign,
    pick('device', i, ['phone', 'phone', 'desktop', 'tablet', null]) as device, 1 + roll('views', i, 9) as page_views,
    roll('seconds', i, 400) as duration_seconds, moment(i, 900) as started_at,
    moment(i, 900) + to_hours(delivery) as _loaded_at
  from range(1, 901) t(i), range(1, 3) d(delivery)
  where (delivery = 1 or i % 20 = 0) and moment(i, 900) < getvariable('loaded_until');

  create or replace table raw.ad_spend as
  select i::int as id, date '2025-01-01' + (i // 2)::int as day, ['searchly', 'facegram'][1 + i % 2] as platform,
    pick('advert', i, ['spring', 'brand', 'winback']) as campaign, 100 * roll('spend', i, 40) as spend_cents,
    case when i % 17 > 0 then roll('clicks', i, 80) end as clicks
  from range(0, 360) t(i);

  create or replace table raw.tickets as
  select i::int as id, 1 + roll('asker', i, 200) as customer_id,
    case when i % 4 > 0 then 1 + roll('about', i, 600) end as order_id,
    pick('topic', i, ['delivery', 'billing', 'product', 'spam', null]) as topic,
    pick('agent', i, ['Juniper', 'Kit', 'Lark', null]) as agent, moment(i, 250) as opened_at,
    case when i % 6 > 0 then moment(i, 250) + to_hours(1 + roll('solve', i, 90)) end as solved_at,
    pick('rating', i, [1, 3, 4, 5, 5, null, null]) as satisfaction
  from range(1, 251) t(i);

  create or replace table raw.reviews as
  select i::int as id, 1 + roll('reviewed', i, 30) as product_id, 1 + roll('reviewer', i, 200) as customer_id,
    pick('stars', i, [2, 3, 4, 5, 5, null]) as stars, moment(i, 150) as created_at
  from range(1, 151) t(i);

files:
  dbt_project.yml: |
    name: quillfeather
    version: "1.0.0"
    profile: quillfeather

    vars:
      reporting_date: "2025-06-30"
      lapsed_after_days: 60
      vip_lifetime_value: 300
      payment_methods: [card, wallet, gift_card, bank_transfer]

    models:
      quillfeather:
        staging:
          +materialized: view
          +group: platform
        intermediate:
          +materialized: view
          core: {+group: platform}
          finance: {+group: finance}
          marketing: {+group: marketing}
          operations: {+group: operations}
        marts:
          +materialized: table
          core: {+group: platform}
          finance:
            +group: finance
            +schema: finance
          marketing:
            +group: marketing
            +schema: marketing
          operations: {+group: operations}
          support: {+group: support}

    seeds:
      quillfeather:
        countries: {+group: finance}
        channels: {+group: marketing}
        carriers: {+group: operations}

  macros/cents_to_pounds.sql: |
    {% macro cents_to_pounds(column) -%}
        cast({{ column }} / 100.0 as decimal(12, 2))
    {%- endmacro %}
  macros/safe_divide.sql: |
    {% macro safe_divide(numerator, denominator) -%}
        round(({{ numerator }}) / nullif({{ denominator }}, 0), 2)
    {%- endmacro %}
  macros/month_of.sql: |
    {% macro month_of(column) -%}
        cast(date_trunc('month', {{ column }}) as date)
    {%- endmacro %}
  macros/surrogate_key.sql: |
    {% macro surrogate_key(columns) -%}
        md5({% for column in columns %}coalesce(cast({{ column }} as varchar), '_'){{ " || '-' || " if not loop.last }}{% endfor %})
    {%- endmacro %}
  macros/limit_outside_prod.sql: |
    {% macro limit_outside_prod(column) -%}
        {% if target.name != 'prod' %}where {{ column }} >= date '{{ var("reporting_date") }}' - 90{% endif %}
    {%- endmacro %}

  seeds/countries.csv: |
    country_code,country_name,region,vat_rate
    GB,United Kingdom,UK,0.20
    DE,Germany,Europe,0.19
    FR,France,Europe,0.20
    NL,Netherlands,Europe,0.21
    US,United States,Americas,0.00
  seeds/channels.csv: |
    utm_source,channel,is_paid
    searchly,paid search,true
    facegram,paid social,true
    newsletter,email,false
    teablog,referral,false
  seeds/carriers.csv: |
    carrier_code,carrier_name,promised_days
    HRN,Heron Post,3
    SNL,Snail Freight,5
    OWL,Night Owl Express,2
  seeds/_seeds.yml: |
    seeds:
      - name: countries
        columns:
          - {name: country_code, data_tests: [unique, not_null]}
      - name: channels
        columns:
          - {name: utm_source, data_tests: [unique, not_null]}
      - name: carriers
        columns:
          - {name: carrier_code, data_tests: [unique]}

  models/_groups.yml: |
    groups:
      - {name: platform, owner: {name: platform}}
      - {name: finance, owner: {name: finance}}
      - {name: marketing, owner: {name: marketing}}
      - {name: operations, owner: {name: operations}}
      - {name: support, owner: {name: support}}
  models/_exposures.yml: |
    exposures:
      - name: board_pack
        type: dashboard
        owner: {name: finance}
        config: {meta: {criticality: executive_kpi}}
        depends_on: ["ref('fin_monthly_revenue')", "ref('fin_subscription_mrr')"]
      - name: vat_return
        type: analysis
        owner: {name: finance}
        config: {meta: {criticality: regulatory_reporting}}
        depends_on: ["ref('fin_vat_by_country')"]
      - name: growth_dashboard
        type: dashboard
        owner: {name: marketing}
        depends_on: ["ref('mkt_channel_performance')", "ref('mkt_cohort_retention')", "ref('dim_customers')"]
      - name: newsletter_sync
        type: application
        owner: {name: marketing}
        config: {meta: {criticality: customer_facing}}
        depends_on: ["ref('mkt_newsletter_audience')"]
      - name: warehouse_wallboard
        type: dashboard
        owner: {name: operations}
        depends_on: ["ref('ops_carrier_performance')", "ref('ops_product_demand')", "ref('fct_orders')"]
      - name: helpdesk_dashboard
        type: dashboard
        owner: {name: support}
        depends_on: ["ref('sup_agent_weekly')", "ref('sup_customer_health')"]

  # ---- Staging
  models/staging/_sources.yml: |
    sources:
      - name: shop
        schema: raw
        config: {meta: {owner: platform}}
        tables:
          - name: customers
          - name: products
          - name: orders
          - name: order_items
          - name: payments
          - name: refunds
          - name: shipments
          - name: subscriptions
          - name: sessions
          - name: ad_spend
          - name: tickets
  models/staging/_staging.yml: |
    models:
      - name: stg_customers
        columns:
          - {name: customer_id, data_tests: [unique, not_null]}
      - name: stg_products
        columns:
          - {name: product_id, data_tests: [unique, not_null]}
      - name: stg_orders
        columns:
          - {name: order_id, data_tests: [unique, not_null]}
      - name: stg_order_items
        columns:
          - {name: order_item_id, data_tests: [unique]}
      - name: stg_payments
        columns:
          - {name: payment_id, data_tests: [unique]}
      - name: stg_sessions
        columns:
          - {name: session_id, data_tests: [unique]}
  models/staging/stg_customers.sql: |
    with source as (
        select * from {{ source('shop', 'customers') }}
    ),

    renamed as (
        select
            id as customer_id,
            first_name,
            last_name,
            lower(trim(email)) as email,
            upper(country) as country_code,
            coalesce(marketing_opt_in, false) as is_opted_in,
            fax,
            created_at as signed_up_at
        from source
        where not _deleted
    )

    select * from renamed
  models/staging/stg_products.sql: |
    with source as (
        select * from {{ source('shop', 'products') }}
    ),

    renamed as (
        select
            id as product_id,
            name as product_name,
            coalesce(category, 'other') as category,
            {{ cents_to_pounds('price_cents') }} as list_price,
            {{ cents_to_pounds('cost_cents') }} as unit_cost,
            weight_grams,
            is_active
        from source
    )

    select * from renamed
  models/staging/stg_orders.sql: |
    with source as (
        select * from {{ source('shop', 'orders') }}
    ),

    renamed as (
        select
            id as order_id,
            customer_id,
            lower(status) as status,
            discount_code,
            {{ cents_to_pounds('coalesce(shipping_cents, 0)') }} as shipping_fee,
            ordered_at,
            cast(ordered_at as date) as order_date
        from source
    )

    select * from renamed
  models/staging/stg_order_items.sql: |
    with source as (
        select * from {{ source('shop', 'order_items') }}
    ),

    renamed as (
        select
            id as order_item_id,
            order_id,
            product_id,
            quantity,
            {{ cents_to_pounds('unit_price_cents') }} as unit_price,
            {{ cents_to_pounds('coalesce(discount_cents, 0)') }} as discount
        from source
    )

    select * from renamed
  models/staging/stg_payments.sql: |
    with source as (
        select * from {{ source('shop', 'payments') }}
    ),

    renamed as (
        select
            id as payment_id,
            order_id,
            method as payment_method,
            state as payment_state,
            {{ cents_to_pounds('amount_cents') }} as amount,
            {{ cents_to_pounds('fee_cents') }} as fee,
            paid_at
        from source
    )

    select * from renamed
  models/staging/stg_refunds.sql: |
    select
        id as refund_id,
        order_id,
        cast(amount_cents / 100.0 as decimal(12, 2)) as amount,
        reason,
        state as refund_state,
        created_at as refunded_at
    from {{ source('shop', 'refunds') }}
  models/staging/stg_shipments.sql: |
    select
        id as shipment_id,
        order_id,
        carrier as carrier_code,
        warehouse,
        shipped_at,
        delivered_at,
        cast(cost_cents / 100.0 as decimal(12, 2)) as postage_cost
    from {{ source('shop', 'shipments') }}
  models/staging/stg_subscriptions.sql: |
    with source as (
        select * from {{ source('shop', 'subscriptions') }}
    ),

    renamed as (
        select
            id as subscription_id,
            customer_id,
            plan,
            {{ cents_to_pounds('monthly_price_cents') }} as monthly_price,
            started_on,
            cancelled_on
        from source
    )

    select * from renamed
  models/staging/stg_sessions.sql: |
    with source as (
        select * from {{ source('shop', 'sessions') }}
        {{ limit_outside_prod('started_at') }}
    ),

    numbered as (
        select
            *,
            row_number() over (partition by id order by _loaded_at desc) as delivery_number
        from source
    ),

    renamed as (
        select
            id as session_id,
            customer_id,
            lower(utm_source) as utm_source,
            utm_campaign,
            device,
            page_views,
            duration_seconds,
            started_at
        from numbered
        where delivery_number = 1
    )

    select * from renamed
  models/staging/stg_ad_spend.sql: |
    select
        id as ad_spend_id,
        day as spend_date,
        platform as utm_source,
        campaign as utm_campaign,
        {{ cents_to_pounds('spend_cents') }} as spend,
        clicks
    from {{ source('shop', 'ad_spend') }}
  models/staging/stg_tickets.sql: |
    with source as (
        select * from {{ source('shop', 'tickets') }}
    ),

    renamed as (
        select
            id as ticket_id,
            customer_id,
            order_id,
            coalesce(topic, 'other') as topic,
            agent,
            opened_at,
            solved_at,
            satisfaction
        from source
    )

    select * from renamed

  # ---- Core
  models/intermediate/core/int_order_items_priced.sql: |
    with items as (
        select * from {{ ref('stg_order_items') }}
    ),

    products as (
        select * from {{ ref('stg_products') }}
    )

    select
        items.order_item_id,
        items.order_id,
        items.product_id,
        items.quantity,
        items.discount,
        items.quantity * items.unit_price - items.discount as line_total,
        items.quantity * products.unit_cost as line_cost
    from items
    left join products on items.product_id = products.product_id
  models/intermediate/core/int_order_totals.sql: |
    select
        order_id,
        sum(quantity) as item_count,
        sum(discount) as discount_total,
        sum(line_total) as subtotal
    from {{ ref('int_order_items_priced') }}
    group by 1
  models/intermediate/core/int_customer_orders.sql: |
    with orders as (
        select * from {{ ref('fct_orders') }}
        where status != 'cancelled'
    )

    select
        customer_id,
        min(order_date) as first_order_date,
        max(order_date) as last_order_date,
        count(*) as order_count,
        sum(order_total) as lifetime_value
    from orders
    where customer_id is not null
    group by customer_id
  models/marts/core/_core.yml: |
    models:
      - name: fct_orders
        description: One row for each order.
        columns:
          - {name: order_id, data_tests: [unique, not_null]}
      - name: fct_order_items
        columns:
          - {name: order_item_id, data_tests: [unique]}
      - name: dim_customers
        columns:
          - {name: customer_id, data_tests: [unique, not_null]}
      - name: dim_products
        columns:
          - {name: product_id, data_tests: [unique, not_null]}
  models/marts/core/fct_orders.sql: |
    with orders as (
        select * from {{ ref('stg_orders') }}
    ),

    totals as (
        select * from {{ ref('int_order_totals') }}
    ),

    final as (
        select
            orders.order_id,
            orders.customer_id,
            orders.status,
            orders.discount_code,
            orders.ordered_at,
            orders.order_date,
            coalesce(totals.item_count, 0) as item_count,
            coalesce(totals.discount_total, 0) as discount_total,
            coalesce(totals.subtotal, 0) as subtotal,
            orders.shipping_fee,
            coalesce(totals.subtotal, 0) + orders.shipping_fee as order_total
        from orders
        left join totals on orders.order_id = totals.order_id
    )

    select * from final
  models/marts/core/fct_order_items.sql: |
    with items as (
        select * from {{ ref('int_order_items_priced') }}
    ),

    orders as (
        select * from {{ ref('stg_orders') }}
    )

    select
        items.*,
        orders.customer_id,
        orders.order_date,
        orders.status as order_status
    from items
    inner join orders on items.order_id = orders.order_id
  models/marts/core/dim_customers.sql: |
    with customers as (
        select * from {{ ref('stg_customers') }}
    ),

    customer_orders as (
        select * from {{ ref('int_customer_orders') }}
    ),

    countries as (
        select * from {{ ref('countries') }}
    ),

    final as (
        select
            customers.customer_id,
            concat_ws(' ', customers.first_name, customers.last_name) as full_name,
            customers.email,
            customers.country_code,
            coalesce(countries.region, 'Other') as region,
            customers.is_opted_in,
            customers.signed_up_at,
            customer_orders.first_order_date,
            customer_orders.last_order_date,
            coalesce(customer_orders.order_count, 0) as order_count,
            coalesce(customer_orders.lifetime_value, 0) as lifetime_value
        from customers
        left join customer_orders on customers.customer_id = customer_orders.customer_id
        left join countries on customers.country_code = countries.country_code
    )

    select * from final
  models/marts/core/dim_products.sql: |
    select
        product_id,
        product_name,
        category,
        list_price,
        unit_cost,
        weight_grams,
        is_active
    from {{ ref('stg_products') }}

  # ---- Finance
  models/intermediate/finance/int_payments_pivoted.sql: |
    with payments as (
        select * from {{ ref('stg_payments') }}
        where payment_state = 'succeeded'
    )

    select
        order_id,
        {% for method in var('payment_methods') -%}
        sum(case when payment_method = '{{ method }}' then amount else 0 end) as {{ method }}_amount,
        {% endfor -%}
        sum(amount) as paid_amount
    from payments
    group by 1
  models/intermediate/finance/int_refunds_by_order.sql: |
    {{ config(materialized='ephemeral') }}

    select
        order_id,
        sum(amount) as refunded_amount
    from {{ ref('stg_refunds') }}
    group by 1
  models/marts/finance/_finance.yml: |
    models:
      - name: fct_payments
        columns:
          - {name: payment_id, data_tests: [unique]}
      - name: fin_order_reconciliation
        columns:
          - {name: order_id, data_tests: [unique]}
      - name: fin_monthly_revenue
        config: {meta: {criticality: financial_close}}
        columns:
          - {name: revenue_month, data_tests: [unique, not_null]}
  models/marts/finance/fct_payments.sql: |
    {{ config(materialized='incremental', unique_key='payment_id') }}

    select
        payment_id,
        order_id,
        payment_method,
        payment_state,
        amount,
        coalesce(fee, 0) as fee,
        paid_at
    from {{ ref('stg_payments') }}
    {% if is_incremental() %}
    where paid_at > (select max(paid_at) - interval 3 day from {{ this }})
    {% endif %}
  models/marts/finance/fin_order_reconciliation.sql: |
    with orders as (
        select * from {{ ref('fct_orders') }}
    ),

    payments as (
        select * from {{ ref('int_payments_pivoted') }}
    ),

    refunds as (
        select * from {{ ref('int_refunds_by_order') }}
    )

    select
        orders.order_id,
        orders.customer_id,
        orders.order_date,
        orders.status,
        orders.order_total,
        coalesce(payments.paid_amount, 0) as paid_amount,
        coalesce(payments.gift_card_amount, 0) as gift_card_amount,
        coalesce(refunds.refunded_amount, 0) as refunded_amount,
        orders.order_total - coalesce(payments.paid_amount, 0) as outstanding_amount
    from orders
    left join payments on orders.order_id = payments.order_id
    left join refunds on orders.order_id = refunds.order_id
  models/marts/finance/fin_monthly_revenue.sql: |
    with orders as (
        select * from {{ ref('fin_order_reconciliation') }}
        where status != 'cancelled'
    ),

    sales as (
        select
            {{ month_of('order_date') }} as revenue_month,
            count(*) as order_count,
            sum(order_total) as gross_revenue,
            sum(refunded_amount) as refunds
        from orders
        group by 1
    ),

    fees as (
        select
            {{ month_of('paid_at') }} as revenue_month,
            sum(fee) as payment_fees
        from {{ ref('fct_payments') }}
        where payment_state = 'succeeded'
        group by 1
    )

    select
        sales.revenue_month,
        sales.order_count,
        sales.gross_revenue,
        sales.refunds,
        coalesce(fees.payment_fees, 0) as payment_fees,
        sales.gross_revenue - sales.refunds as net_revenue
    from sales
    left join fees on sales.revenue_month = fees.revenue_month
  models/marts/finance/fin_vat_by_country.sql: |
    SELECT {{ month_of('o.order_date') }} AS vat_month, c.country_code, k.country_name,
      SUM(o.order_total) gross_sales,
      ROUND(SUM(o.order_total*k.vat_rate/(1+k.vat_rate)),2) vat_due
    FROM {{ ref('fct_orders') }} o
      JOIN {{ ref('dim_customers') }} c ON c.customer_id=o.customer_id
      JOIN {{ ref('countries') }} k ON k.country_code=c.country_code
    WHERE o.status<>'cancelled' AND o.status<>'returned'
    GROUP BY 1,2,3
  models/marts/finance/fin_subscription_mrr.sql: |
    with subscriptions as (
        select * from {{ ref('stg_subscriptions') }}
    ),

    months as (
        select distinct {{ month_of('order_date') }} as mrr_month
        from {{ ref('stg_orders') }}
    )

    select
        months.mrr_month,
        subscriptions.plan,
        count(*) as subscription_count,
        sum(subscriptions.monthly_price) as mrr
    from months
    inner join subscriptions
        on subscriptions.started_on <= last_day(months.mrr_month)
        and (subscriptions.cancelled_on is null or subscriptions.cancelled_on > last_day(months.mrr_month))
    group by 1, 2
  models/marts/finance/fin_product_margin.sql: |
    select p.product_id, p.product_name, p.category, s.revenue, s.cost,
        {{ safe_divide('s.revenue - s.cost', 's.revenue') }} as margin_rate
    from {{ ref('dim_products') }} p
    join (
        select product_id, sum(line_total) as revenue, sum(line_cost) as cost
        from {{ ref('fct_order_items') }}
        where order_status not in ('cancelled', 'returned')
        group by 1
    ) s on s.product_id = p.product_id

  # ---- Marketing
  models/intermediate/marketing/int_sessions_channelled.sql: |
    with sessions as (
        select * from {{ ref('stg_sessions') }}
    ),

    channels as (
        select * from {{ ref('channels') }}
    )

    select
        sessions.*,
        case
            when sessions.utm_source is null then 'direct'
            else coalesce(channels.channel, 'other')
        end as channel
    from sessions
    left join channels on sessions.utm_source = channels.utm_source
  models/intermediate/marketing/int_first_touch.sql: |
    select
        customer_id,
        channel as first_channel,
        started_at as first_seen_at
    from {{ ref('fct_sessions') }}
    where customer_id is not null
    qualify row_number() over (partition by customer_id order by started_at, session_id) = 1
  models/marts/marketing/_marketing.yml: |
    models:
      - name: fct_sessions
        columns:
          - {name: session_id, data_tests: [unique, not_null]}
      - name: mkt_channel_performance
        columns:
          - {name: channel_month_key, data_tests: [unique]}
      - name: mkt_customer_segments
        columns:
          - {name: customer_id, data_tests: [unique]}
  models/marts/marketing/fct_sessions.sql: |
    {{ config(materialized='incremental', unique_key='session_id', on_schema_change='append_new_columns') }}

    select
        session_id,
        customer_id,
        channel,
        utm_campaign,
        page_views,
        page_views = 1 as is_bounce,
        started_at
    from {{ ref('int_sessions_channelled') }}
    {% if is_incremental() %}
    where started_at > (select max(started_at) from {{ this }})
    {% endif %}
  models/marts/marketing/mkt_channel_performance.sql: |
    with visits as (
        select
            {{ month_of('started_at') }} as activity_month,
            channel,
            count(*) as session_count,
            count(distinct customer_id) as known_visitors,
            sum(case when is_bounce then 1 else 0 end) as bounces
        from {{ ref('fct_sessions') }}
        group by 1, 2
    ),

    spend as (
        select
            {{ month_of('ads.spend_date') }} as activity_month,
            channels.channel,
            sum(ads.spend) as spend
        from {{ ref('stg_ad_spend') }} as ads
        inner join {{ ref('channels') }} as channels on ads.utm_source = channels.utm_source
        group by 1, 2
    )

    select
        {{ surrogate_key(['visits.activity_month', 'visits.channel']) }} as channel_month_key,
        visits.activity_month,
        visits.channel,
        visits.session_count,
        visits.known_visitors,
        {{ safe_divide('visits.bounces', 'visits.session_count') }} as bounce_rate,
        coalesce(spend.spend, 0) as spend
    from visits
    left join spend
        on visits.activity_month = spend.activity_month
        and visits.channel = spend.channel
  models/marts/marketing/mkt_customer_segments.sql: |
    with customers as (
        select * from {{ ref('dim_customers') }}
    ),

    first_touch as (
        select * from {{ ref('int_first_touch') }}
    )

    select
        customers.customer_id,
        customers.region,
        coalesce(first_touch.first_channel, 'unknown') as first_channel,
        case
            when customers.order_count = 0 then 'prospect'
            when customers.last_order_date < date '{{ var("reporting_date") }}' - {{ var('lapsed_after_days') }} then 'lapsed'
            when customers.lifetime_value >= {{ var('vip_lifetime_value') }} then 'vip'
            else 'active'
        end as segment
    from customers
    left join first_touch on customers.customer_id = first_touch.customer_id
  models/marts/marketing/mkt_newsletter_audience.sql: |
    select
        customers.customer_id,
        customers.email,
        customers.full_name,
        segments.segment
    from {{ ref('dim_customers') }} as customers
    inner join {{ ref('mkt_customer_segments') }} as segments using (customer_id)
    where customers.is_opted_in and customers.email is not null
  models/marts/marketing/mkt_cohort_retention.sql: |
    with customers as (
        select * from {{ ref('dim_customers') }}
    ),

    orders as (
        select * from {{ ref('fct_orders') }}
    )

    select
        {{ month_of('customers.first_order_date') }} as cohort_month,
        date_diff('month', customers.first_order_date, orders.order_date) as months_since_first_order,
        count(distinct orders.customer_id) as active_customers
    from orders
    inner join customers on orders.customer_id = customers.customer_id
    where orders.status != 'cancelled'
    group by 1, 2
  models/marts/marketing/mkt_campaign_report_2024.sql: |
    select utm_campaign, sum(spend) as spend, sum(clicks) as clicks
    from {{ ref('stg_ad_spend') }}
    group by 1

  # ---- Operations
  models/intermediate/operations/int_shipments_timed.sql: |
    with shipments as (
        select * from {{ ref('stg_shipments') }}
    ),

    carriers as (
        select * from {{ ref('carriers') }}
    )

    select
        shipments.*,
        coalesce(carriers.carrier_name, 'Unknown') as carrier_name,
        carriers.promised_days,
        date_diff('day', shipments.shipped_at, shipments.delivered_at) as transit_days
    from shipments
    left join carriers on shipments.carrier_code = carriers.carrier_code
  models/marts/operations/_operations.yml: |
    models:
      - name: fct_shipments
        columns:
          - {name: shipment_id, data_tests: [unique, not_null]}
  models/marts/operations/fct_shipments.sql: |
    with shipments as (
        select * from {{ ref('int_shipments_timed') }}
    ),

    orders as (
        select * from {{ ref('fct_orders') }}
    )

    select
        shipments.shipment_id,
        shipments.order_id,
        orders.customer_id,
        shipments.carrier_name,
        shipments.warehouse,
        shipments.shipped_at,
        shipments.transit_days,
        coalesce(shipments.transit_days >= shipments.promised_days, false) as is_late,
        shipments.postage_cost
    from shipments
    left join orders on shipments.order_id = orders.order_id
  models/marts/operations/ops_carrier_performance.sql: |
    select
        {{ month_of('shipped_at') }} as shipping_month,
        carrier_name,
        count(*) as shipment_count,
        {{ safe_divide('sum(case when is_late then 1 else 0 end)', 'count(*)') }} as late_rate,
        sum(postage_cost) as postage_cost
    from {{ ref('fct_shipments') }}
    group by 1, 2
  models/marts/operations/ops_product_demand.sql: |
    Select cast(date_trunc('week', i.order_date) as date) as demand_week
         , p.product_id
         , p.product_name
         , Sum(i.quantity) units
         , Sum(i.quantity * p.weight_grams) grams
    From {{ ref('fct_order_items') }} i
    Join {{ ref('dim_products') }} p On p.product_id = i.product_id
    Where p.is_active And i.order_status <> 'cancelled'
    Group By 1, 2, 3

  # ---- Support
  models/marts/support/_support.yml: |
    models:
      - name: fct_tickets
        columns:
          - {name: ticket_id, data_tests: [unique, not_null]}
  models/marts/support/fct_tickets.sql: |
    with tickets as (
        select * from {{ ref('stg_tickets') }}
    ),

    final as (
        select
            ticket_id,
            customer_id,
            order_id,
            topic,
            agent,
            opened_at,
            date_diff('hour', opened_at, solved_at) as hours_to_solve,
            satisfaction
        from tickets
        where topic != 'spam'
    )

    select * from final
  models/marts/support/sup_agent_weekly.sql: |
    select
        cast(date_trunc('week', opened_at) as date) as ticket_week,
        coalesce(agent, 'unassigned') as agent,
        count(*) as ticket_count,
        round(avg(hours_to_solve), 1) as average_hours_to_solve,
        round(avg(satisfaction), 2) as average_satisfaction
    from {{ ref('fct_tickets') }}
    group by 1, 2
  models/marts/support/sup_customer_health.sql: |
    with customers as (
        select * from {{ ref('dim_customers') }}
    ),

    tickets as (
        select
            customer_id,
            count(*) as ticket_count,
            min(satisfaction) as worst_satisfaction
        from {{ ref('fct_tickets') }}
        group by 1
    ),

    late_shipments as (
        select
            customer_id,
            count(*) as late_shipment_count
        from {{ ref('fct_shipments') }}
        where is_late
        group by 1
    )

    select
        customers.customer_id,
        customers.full_name,
        customers.lifetime_value,
        coalesce(tickets.ticket_count, 0) as ticket_count,
        coalesce(late_shipments.late_shipment_count, 0) as late_shipment_count,
        coalesce(tickets.worst_satisfaction <= 2 or late_shipments.late_shipment_count >= 2, false) as is_at_risk
    from customers
    left join tickets on customers.customer_id = tickets.customer_id
    left join late_shipments on customers.customer_id = late_shipments.customer_id
