project: fernhill-marketing
assets:
  - name: weekly_signups
    kind: report
    title: Weekly sign-ups
    owner: Marketing
    criticality: internal_convenience
    schedule: Weekly
    uses: [crm.customer.signed_up_at]
