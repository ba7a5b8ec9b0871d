project: fernhill-crm
assets:
  - name: customer_health
    kind: report
    title: Customer health dashboard
    owner: CRM
    criticality: operational_decision
    uses: [dim_customers.country_code]

  - name: win_back
    kind: report
    title: Win-back dashboard
    owner: CRM
    criticality: operational_decision
    uses: [dim_customers.status]
