# Ordinary pull requests to project.yaml, each against the same base. They are model-written, without sight of Weir's
# change detection, and hold no expected result: that comes from running them.
#
# author   the team of whoever opens it
# ci       `full` builds the whole project; `slim` builds `state:modified+` under `--defer`. They simply alternate
# files    whole files to write; null removes one
# moves    files to rename, before the edits
# edits    for each file, pairs of a text that occurs once in it and its replacement

# ---- New models
- name: late-orders-mart
  title: Add a list of late orders for the morning stand-up
  author: operations
  ci: full
  files:
    models/marts/operations/ops_late_orders.sql: |
      with shipments as (
          select * from {{ ref('fct_shipments') }}
          where is_late
      ),

      orders as (
          select * from {{ ref('fct_orders') }}
      )

      select
          orders.order_id,
          orders.order_date,
          orders.order_total,
          max(shipments.transit_days) as longest_transit_days
      from shipments
      inner join orders on shipments.order_id = orders.order_id
      group by 1, 2, 3
  edits:
    models/marts/operations/_operations.yml:
      - ["models:\n", "models:\n  - name: ops_late_orders\n    columns:\n      - {name: order_id, data_tests: [unique]}\n"]

- name: reviews-source
  title: Stage product reviews and summarise them
  author: platform
  ci: slim
  files:
    models/staging/stg_reviews.sql: |
      select id as review_id, product_id, customer_id, stars, created_at as reviewed_at
      from {{ source('shop', 'reviews') }}
    models/marts/core/agg_product_reviews.sql: |
      select
          products.product_id,
          products.product_name,
          count(reviews.review_id) as review_count,
          round(avg(reviews.stars), 1) as average_stars
      from {{ ref('dim_products') }} as products
      left join {{ ref('stg_reviews') }} as reviews on products.product_id = reviews.product_id
      group by 1, 2
  edits:
    models/staging/_sources.yml:
      - ["      - name: tickets\n", "      - name: tickets\n      - name: reviews\n"]

- name: discount-report
  title: Report on discount codes, with a dashboard
  author: marketing
  ci: full
  files:
    models/marts/marketing/mkt_discount_codes.sql: |
      select
          discount_code,
          {{ month_of('order_date') }} as order_month,
          count(*) as order_count,
          {{ safe_divide('sum(order_total)', 'count(*)') }} as average_order_value
      from {{ ref('fct_orders') }}
      where discount_code is not null
      group by 1, 2
  edits:
    models/_exposures.yml:
      - - "  - name: newsletter_sync\n"
        - |2
            - name: promotions_dashboard
              type: dashboard
              owner: {name: marketing}
              depends_on: ["ref('mkt_discount_codes')"]
            - name: newsletter_sync

# ---- New columns
- name: referral-source-column
  title: Bring the referral source through to dim_customers
  author: marketing
  ci: slim
  edits:
    models/staging/stg_customers.sql:
      - ["        fax,\n", "        referral_source,\n        fax,\n"]
    models/marts/core/dim_customers.sql:
      - ["        customers.is_opted_in,\n", "        customers.is_opted_in,\n        customers.referral_source,\n"]

- name: order-sequence-columns
  title: Number each customer's orders, and flag free shipping
  author: platform
  ci: full
  edits:
    models/marts/core/fct_orders.sql:
      - - "        orders.shipping_fee,\n"
        - |2
                  orders.shipping_fee,
                  orders.shipping_fee = 0 as has_free_shipping,
                  row_number() over (
                      partition by orders.customer_id order by orders.ordered_at, orders.order_id
                  ) as customer_order_number,

- name: region-on-tickets
  title: Show the customer's region on tickets
  author: support
  ci: slim
  files:
    models/marts/support/fct_tickets.sql: |
      with tickets as (
          select * from {{ ref('stg_tickets') }}
      ),

      customers as (
          select * from {{ ref('dim_customers') }}
      ),

      final as (
          select
              tickets.ticket_id,
              tickets.customer_id,
              customers.region,
              tickets.order_id,
              tickets.topic,
              tickets.agent,
              tickets.opened_at,
              date_diff('hour', tickets.opened_at, tickets.solved_at) as hours_to_solve,
              tickets.satisfaction
          from tickets
          left join customers on tickets.customer_id = customers.customer_id
          where tickets.topic != 'spam'
      )

      select * from final

- name: device-on-sessions
  title: Add the device to fct_sessions
  author: marketing
  ci: full
  edits:
    models/marts/marketing/fct_sessions.sql:
      - ["    utm_campaign,\n", "    utm_campaign,\n    coalesce(device, 'unknown') as device,\n"]

- name: average-order-value
  title: Add discounts and average order value to monthly revenue
  author: finance
  ci: slim
  edits:
    models/marts/finance/fin_order_reconciliation.sql:
      - ["    orders.order_total,\n", "    orders.order_total,\n    orders.discount_total,\n"]
    models/marts/finance/fin_monthly_revenue.sql:
      - ["as gross_revenue,\n", "as gross_revenue,\n        sum(discount_total) as discounts,\n"]
      - - "    sales.gross_revenue,\n"
        - |2
              sales.gross_revenue,
              sales.discounts,
              {{ safe_divide('sales.gross_revenue', 'sales.order_count') }} as average_order_value,

# ---- Docs and tests
- name: document-core
  title: Document the core marts
  author: platform
  ci: full
  files:
    models/marts/core/_core.md: |
      {% docs lifetime_value %}
      The total of a customer's orders that were not cancelled, in pounds, before refunds.
      {% enddocs %}
  edits:
    models/marts/core/_core.yml:
      - ["One row for each order.", "One row for each order, cancelled ones included. Guests have no customer_id."]
      - - "  - name: dim_customers\n    columns:\n"
        - |2
            - name: dim_customers
              description: One row for each customer who has not been deleted.
              columns:
                - {name: lifetime_value, description: "{{ doc('lifetime_value') }}"}
                - {name: region, description: The sales region of the customer's country.}

- name: more-tests
  title: Test order statuses and foreign keys
  author: platform
  ci: slim
  files:
    tests/order_totals_are_not_negative.sql: |
      select order_id from {{ ref('fct_orders') }} where order_total < 0
  edits:
    models/staging/_staging.yml:
      - - "  - name: stg_order_items\n    columns:\n"
        - |2
                - name: status
                  data_tests:
                    - accepted_values:
                        arguments: {values: [placed, shipped, delivered, cancelled, returned]}
            - name: stg_order_items
              columns:
                - name: order_id
                  data_tests:
                    - not_null
                    - relationships:
                        arguments: {to: "ref('stg_orders')", field: order_id}

# ---- Formatting
- name: lint-old-models
  title: Run the linter over the oldest marts
  author: platform
  ci: full
  files:
    models/marts/finance/fin_vat_by_country.sql: |
      select
          {{ month_of('orders.order_date') }} as vat_month,
          customers.country_code,
          countries.country_name,
          sum(orders.order_total) as gross_sales,
          round(sum(orders.order_total * countries.vat_rate / (1 + countries.vat_rate)), 2) as vat_due
      from {{ ref('fct_orders') }} as orders
      inner join {{ ref('dim_customers') }} as customers on orders.customer_id = customers.customer_id
      inner join {{ ref('countries') }} as countries on customers.country_code = countries.country_code
      where orders.status != 'cancelled' and orders.status != 'returned'
      group by 1, 2, 3
    models/marts/operations/ops_product_demand.sql: |
      select
          cast(date_trunc('week', items.order_date) as date) as demand_week,
          products.product_id,
          products.product_name,
          sum(items.quantity) as units,
          sum(items.quantity * products.weight_grams) as grams
      from {{ ref('fct_order_items') }} as items
      inner join {{ ref('dim_products') }} as products on items.product_id = products.product_id
      where products.is_active and items.order_status != 'cancelled'
      group by 1, 2, 3

- name: house-style-in-core
  title: Bring the core intermediates into the house style
  author: platform
  ci: slim
  files:
    models/intermediate/core/int_order_totals.sql: |
      -- Orders without items are missing here, so join to this model with a left join.
      with items as (
          select * from {{ ref('int_order_items_priced') }}
      ),

      final as (
          select
              order_id,
              sum(quantity) as item_count,
              sum(discount) as discount_total,
              sum(line_total) as subtotal
          from items
          group by order_id
      )

      select * from final
    models/intermediate/core/int_customer_orders.sql: |
      with orders as (
          select * from {{ ref('fct_orders') }}
      ),

      final as (
          select
              customer_id,
              min(order_date) as first_order_date,
              max(order_date) as last_order_date,
              count(*) as order_count,
              sum(order_total) as lifetime_value
          from orders
          where customer_id is not null and status != 'cancelled'
          group by customer_id
      )

      select * from final

# ---- Refactors and tidying
- name: extract-monthly-spend
  title: Move monthly ad spend into a model of its own
  author: marketing
  ci: full
  files:
    models/intermediate/marketing/int_monthly_ad_spend.sql: |
      select
          {{ month_of('ads.spend_date') }} as activity_month,
          channels.channel,
          sum(ads.spend) as spend
      from {{ ref('stg_ad_spend') }} as ads
      inner join {{ ref('channels') }} as channels on ads.utm_source = channels.utm_source
      group by 1, 2
  edits:
    models/marts/marketing/mkt_channel_performance.sql:
      - - |2
              select
                  {{ month_of('ads.spend_date') }} as activity_month,
                  channels.channel,
                  sum(ads.spend) as spend
              from {{ ref('stg_ad_spend') }} as ads
              inner join {{ ref('channels') }} as channels on ads.utm_source = channels.utm_source
              group by 1, 2
        - "    select * from {{ ref('int_monthly_ad_spend') }}\n"

- name: use-the-money-macro
  title: Use cents_to_pounds in the last two staging models
  author: platform
  ci: slim
  edits:
    models/staging/stg_refunds.sql:
      - ["cast(amount_cents / 100.0 as decimal(12, 2))", "{{ cents_to_pounds('amount_cents') }}"]
    models/staging/stg_shipments.sql:
      - ["cast(cost_cents / 100.0 as decimal(12, 2))", "{{ cents_to_pounds('cost_cents') }}"]

- name: deduplicate-with-qualify
  title: Deduplicate sessions with QUALIFY
  author: platform
  ci: full
  edits:
    models/staging/stg_sessions.sql:
      - - |
          numbered as (
              select
                  *,
                  row_number() over (partition by id order by _loaded_at desc) as delivery_number
              from source
          ),
        - |
          deduplicated as (
              select * from source
              qualify row_number() over (partition by id order by _loaded_at desc) = 1
          ),
      - ["    from numbered\n    where delivery_number = 1\n", "    from deduplicated\n"]

- name: margin-subquery-to-ctes
  title: Rewrite the product margin with CTEs
  author: finance
  ci: slim
  files:
    models/marts/finance/fin_product_margin.sql: |
      with products as (
          select * from {{ ref('dim_products') }}
      ),

      sold_items as (
          select * from {{ ref('fct_order_items') }}
          where order_status not in ('cancelled', 'returned')
      ),

      sales as (
          select
              product_id,
              sum(line_total) as revenue,
              sum(line_cost) as cost
          from sold_items
          group by product_id
      )

      select
          products.product_id,
          products.product_name,
          products.category,
          sales.revenue,
          sales.cost,
          {{ safe_divide('sales.revenue - sales.cost', 'sales.revenue') }} as margin_rate
      from sales
      inner join products on sales.product_id = products.product_id

- name: remove-dead-code
  title: Remove last year's campaign report and the fax column
  author: platform
  ci: full
  files:
    models/marts/marketing/mkt_campaign_report_2024.sql: null
  edits:
    models/staging/stg_customers.sql:
      - ["        fax,\n", ""]

# ---- Fixes that change numbers
- name: exclude-test-accounts
  title: Leave our own test accounts out of customers
  author: platform
  ci: slim
  edits:
    models/staging/stg_customers.sql:
      - ["    where not _deleted\n", "    where not _deleted\n        and coalesce(email, '') not like '%@quillfeather.example'\n"]

- name: only-approved-refunds
  title: Stop counting rejected refunds
  author: finance
  ci: full
  edits:
    models/intermediate/finance/int_refunds_by_order.sql:
      - ["group by 1", "where refund_state = 'approved'\ngroup by 1"]

- name: late-means-after-the-promise
  title: A parcel that arrives on the promised day is not late
  author: operations
  ci: slim
  edits:
    models/marts/operations/fct_shipments.sql:
      - ["transit_days >= shipments", "transit_days > shipments"]

- name: no-shipping-fee-when-cancelled
  title: Charge no shipping on cancelled orders
  author: finance
  ci: full
  edits:
    models/marts/core/fct_orders.sql:
      - - "        coalesce(totals.subtotal, 0) + orders.shipping_fee as order_total\n"
        - |2
                  coalesce(totals.subtotal, 0)
                  + case when orders.status = 'cancelled' then 0 else orders.shipping_fee end as order_total

# ---- Renames
- name: rename-order-status
  title: Call it order_status in staging
  author: platform
  ci: slim
  edits:
    models/staging/stg_orders.sql:
      - ["lower(status) as status", "lower(status) as order_status"]
    models/marts/core/fct_orders.sql:
      - ["orders.status,", "orders.order_status as status,"]
    models/marts/core/fct_order_items.sql:
      - ["orders.status as order_status", "orders.order_status"]

- name: rename-intermediate-model
  title: Name int_shipments_timed for what it joins
  author: operations
  ci: full
  moves:
    models/intermediate/operations/int_shipments_timed.sql: models/intermediate/operations/int_shipments_with_carriers.sql
  edits:
    models/marts/operations/fct_shipments.sql:
      - ["int_shipments_timed", "int_shipments_with_carriers"]

# ---- Configuration
- name: materialise-priced-items
  title: Make the priced items a table, and tag the nightly finance run
  author: platform
  ci: slim
  edits:
    models/intermediate/core/int_order_items_priced.sql:
      - ["with items as (", "{{ config(materialized='table') }}\n\nwith items as ("]
    dbt_project.yml:
      - ["        +schema: finance\n", "        +schema: finance\n        +tags: [nightly]\n"]

- name: incremental-shipments
  title: Build fct_shipments incrementally
  author: operations
  ci: full
  edits:
    models/marts/operations/fct_shipments.sql:
      - ["with shipments as (", "{{ config(materialized='incremental', unique_key='shipment_id') }}\n\nwith shipments as ("]
      - - "    select * from {{ ref('int_shipments_timed') }}\n"
        - |2
              select * from {{ ref('int_shipments_timed') }}
              {% if is_incremental() %}
              where shipped_at > (select max(shipped_at) - interval 14 day from {{ this }})
              {% endif %}

# ---- Macros, variables and seeds
- name: lapse-after-90-days
  title: Count customers as lapsed after 90 days
  author: marketing
  ci: slim
  edits:
    dbt_project.yml:
      - ["lapsed_after_days: 60", "lapsed_after_days: 90"]

- name: safe-divide-precision
  title: Let safe_divide take a precision, and show late rates to four places
  author: operations
  ci: full
  edits:
    macros/safe_divide.sql:
      - ["(numerator, denominator)", "(numerator, denominator, places=2)"]
      - [", 0), 2)", ", 0), {{ places }})"]
    models/marts/operations/ops_carrier_performance.sql:
      - ["'count(*)')", "'count(*)', places=4)"]

- name: add-ireland
  title: Add Ireland to the countries
  author: finance
  ci: slim
  edits:
    seeds/countries.csv:
      - ["NL,", "IE,Ireland,Europe,0.23\nNL,"]

# ---- Mistakes
- name: rename-misses-a-reader
  title: Rename lifetime_value to lifetime_spend
  author: marketing
  ci: full
  edits:
    models/marts/core/dim_customers.sql:
      - [", 0) as lifetime_value", ", 0) as lifetime_spend"]
    models/marts/marketing/mkt_customer_segments.sql:
      - ["customers.lifetime_value", "customers.lifetime_spend"]

- name: join-repeats-items
  title: Add the warehouse to order items
  author: operations
  ci: slim
  edits:
    models/marts/core/fct_order_items.sql:
      - ["as order_status\n", "as order_status,\n    shipments.warehouse\n"]
      - - "inner join orders on items.order_id = orders.order_id\n"
        - |
          inner join orders on items.order_id = orders.order_id
          left join {{ ref('stg_shipments') }} as shipments on items.order_id = shipments.order_id
