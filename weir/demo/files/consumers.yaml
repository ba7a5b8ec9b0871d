project: fernhill-consumers
assets:
  - name: revenue
    kind: kpi
    title: Revenue
    description: Net sales in euros, for orders that have shipped.
    owner: Finance
    criticality: executive_kpi
    uses:
      - {column: fct_orders.net_amount, aggregate: sum}
      - fct_orders.order_date
    filters:
      - {column: fct_orders.status, values: [shipped, delivered]}

  - name: board_dashboard
    kind: report
    title: Board dashboard
    description: Read at each monthly board meeting.
    owner: Finance
    criticality: executive_kpi
    uses: ["metric:revenue"]

  - name: vat_return
    kind: export
    title: Quarterly VAT return
    description: Filed with the tax authority.
    owner: Compliance
    criticality: regulatory_reporting
    uses:
      - vat_by_country.quarter
      - vat_by_country.country_code
      - vat_by_country.taxable_sales
      - vat_by_country.vat_due

  - name: partner_order_status
    kind: api
    title: Partner order status API
    description: Resellers follow their customers' orders through it.
    owner: Partnerships
    criticality: customer_facing
    uses:
      - stg_orders.order_id
      - stg_orders.status
      - stg_orders.order_date
    filters: [stg_orders.partner_code]

  - name: churn_spend_90d
    kind: ai_feature
    title: Churn feature
    description: Each customer's spend over 90 days, an input of the churn model.
    owner: Data science
    criticality: model_risk
    uses:
      - fct_orders.customer_id
      - {column: fct_orders.net_amount, aggregate: sum, as: spend_90d}
    filters:
      - fct_orders.order_date
      - {column: dim_customers.status, values: [active, paused]}

  - name: newsletter_audience
    kind: export
    title: Newsletter audience
    owner: Marketing
    criticality: operational_decision
    uses: [dim_customers.full_name, dim_customers.email]
    filters: [dim_customers.wants_newsletter]
