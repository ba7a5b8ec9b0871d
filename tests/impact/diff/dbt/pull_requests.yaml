# Everyday dbt pull requests, each a sample of a kind. The expectations are model-labelled.
#
# both, head    files laid over `project`, on both sides or only the head; null removes one
# base_target   the target that the base is compiled with; prod unless given. The head's is always ci
# compile_only  the head is only compiled, so it has no catalog
# safe          true, or false for any other verdict
# effects       findings that must be there, with their effect ("any" for whichever)
# spares        assets that must have no finding
project:
  dbt_project.yml: |
    {name: library, version: "1.0", profile: library, models: {library: {+materialized: table}}}
  seeds/raw_loans.csv: |
    loan_id,member_id,fee,tags,loaned_on
    1,1,2.5,a|b,2026-01-05
    2,1,0,a,2026-02-11
    3,2,7.0,b|c,2026-11-20
    4,3,4.0,c,2026-12-02
  seeds/raw_members.csv: |
    member_id,town,note
    1,Ely,x
    2,Hull,y
    3,Ely,z
  models/loans.sql: |
    select loan_id, member_id, fee, tags, loaned_on from {{ ref('raw_loans') }}
  models/members.sql: |
    select member_id, town from {{ ref('raw_members') }}
  models/fees.sql: |
    select m.town, sum(l.fee) as fees from {{ ref('loans') }} l join {{ ref('members') }} m using (member_id) group by 1
  models/exposures.yml: |
    exposures:
      - {name: fee_board, type: dashboard, owner: {name: Finance}, depends_on: ["ref('fees')"]}

cases:
# ---- Must not pass
- name: branch-for-production-added
  head:
    models/loans.sql: |
      select loan_id, member_id, fee, tags, loaned_on from {{ ref('raw_loans') }}
      {% if target.name == 'prod' %} where fee > 5 {% endif %}
  effects: {fees: any, fee_board: any}
- name: variable-that-is-another-in-production
  both:
    dbt_project.yml: |
      {name: library, version: "1.0", profile: library, vars: {rate: 2}, models: {library: {+materialized: table}}}
    models/loans.sql: |
      select loan_id, member_id, fee * {{ var('rate') }} as fee, tags, loaned_on from {{ ref('raw_loans') }}
  head:
    dbt_project.yml: |
      {name: library, version: "1.0", profile: library, models: {library: {+materialized: table}},
       vars: {rate: "{{ 3 if target.name == 'prod' else 2 }}"}}
  compile_only: true
  effects: {fees: unknown}
- name: property-that-is-another-in-production
  head:
    models/fees.yml: |
      models:
        - {name: fees, config: {alias: "{{ 'town_fees' if target.name == 'prod' else 'fees' }}"}}
  compile_only: true
  effects: {fee_board: unknown}
- name: limit-added-that-the-base-does-not-show-skipped
  head:
    models/loans.sql: |
      select loan_id, member_id, fee, tags, loaned_on from {{ ref('raw_loans') }}
      {% if target.name != 'prod' %} limit 2 {% endif %}
  compile_only: true
  safe: false
- name: limit-for-development-edited-moved-and-added
  both:
    macros/recent.sql: "{% macro recent(id) %}{% if target.name != 'prod' %} where {{ id }} > 1 {% endif %}{% endmacro %}"
    models/loans.sql: |
      select loan_id, member_id, fee, tags, loaned_on from {{ ref('raw_loans') }} {{ recent('loan_id') }}
    models/members.sql: |
      with everyone as (select * from {{ ref('raw_members') }})
      select member_id, town, '{{ target.name }}' as built_for from everyone
  head:
    macros/recent.sql: "{% macro recent(id) %}{% if target.name != 'prod' %} where {{ id }} > 2 {% endif %}{% endmacro %}"
    models/base_loans.sql: "select * from {{ ref('raw_loans') }} {{ recent('loan_id') }}"
    models/loans.sql: "select loan_id, member_id, fee, tags, loaned_on from {{ ref('base_loans') }}"
    models/members.sql: |
      with everyone as (select * from {{ ref('raw_members') }} {% if target.name != "prod" %} limit 2 {% endif %})
      select member_id, town, '{{ target.name }}' as built_for from everyone
  compile_only: true
  safe: true
- name: contract-that-rounds
  both:
    models/loans.sql: "select loan_id, member_id, fee::decimal(8, 2) as fee from {{ ref('raw_loans') }}"
  head:
    models/loans.yml: |
      models:
        - name: loans
          config: {contract: {enforced: true}}
          columns:
            - {name: loan_id, data_type: integer}
            - {name: member_id, data_type: integer}
            - {name: fee, data_type: "decimal(8, 0)"}
  compile_only: true
  effects: {fees: changes}
- name: seed-gains-a-column-without-a-catalog
  head:
    seeds/raw_members.csv: "member_id,town,note,floor\n1,Ely,x,1\n2,Hull,y,2\n3,Ely,z,3\n"
  compile_only: true
  safe: true
- name: keywords-capitalised-in-a-branch
  both:
    models/loans.sql: |
      select * from {{ ref('raw_loans') }} {% if target.name == 'prod' %} where fee > abs(0) {% endif %}
  head:
    models/loans.sql: |
      SELECT * FROM {{ ref('raw_loans') }} {% if target.name == 'prod' %} WHERE fee > ABS(0) {% endif %}
  compile_only: true
  safe: true
- name: branch-in-a-macro-edited
  base_target: ci
  both:
    macros/keep.sql: "{% macro keep() %}{% if env_var('STAGE', 'ci') == 'live' %} where fee > 0 {% endif %}{% endmacro %}"
    models/loans.sql: |
      select loan_id, member_id, fee, tags, loaned_on from {{ ref('raw_loans') }} {{ keep() }}
  head:
    macros/keep.sql: "{% macro keep() %}{% if env_var('STAGE', 'ci') == 'live' %} where fee > 5 {% endif %}{% endmacro %}"
  effects: {fees: any}
- name: table-moved-under-a-dashboard
  head:
    models/fees.yml: "models: [{name: fees, config: {schema: finance}}]"
  effects: {fee_board: breaks}
- name: grant-revoked
  both:
    models/fees.yml: "models: [{name: fees, config: {grants: {select: [bi_reader, auditor]}}}]"
  head:
    models/fees.yml: "models: [{name: fees, config: {grants: {select: [auditor]}}}]"
  safe: false
- name: no-longer-public
  both:
    models/fees.yml: "models: [{name: fees, config: {access: public}}]"
  head:
    models/fees.yml: "models: [{name: fees, config: {access: protected}}]"
  safe: false
- name: final-table-filtered
  both:
    models/mailing.sql: "select member_id, town from {{ ref('members') }}"
  head:
    models/mailing.sql: "select member_id, town from {{ ref('members') }} where town = 'Hull'"
  safe: false
- name: incremental-ignores-a-new-column
  both:
    models/loans.sql: |
      {{ config(materialized='incremental', unique_key='loan_id') }}
      select loan_id, member_id, fee, tags, loaned_on from {{ ref('raw_loans') }}
    models/taxes.sql: "select sum(fee) as fees from {{ ref('loans') }}"
  head:
    models/loans.sql: |
      {{ config(materialized='incremental', unique_key='loan_id') }}
      select loan_id, member_id, fee, tags, loaned_on, fee * 0.2 as tax from {{ ref('raw_loans') }}
    models/taxes.sql: "select sum(fee) as fees, sum(tax) as taxes from {{ ref('loans') }}"
  effects: {taxes: breaks}
- name: microbatch-loses-its-time-column
  both:
    models/loans.yml: "models: [{name: loans, config: {event_time: loaned_on}}]"
    models/daily.sql: |
      {{ config(materialized='incremental', incremental_strategy='microbatch', event_time='seen', batch_size='year', begin='2026-01-01') }}
      select loan_id, fee, date '2026-06-01' as seen from {{ ref('loans') }}
  head:
    models/loans.sql: "select loan_id, member_id, fee, tags from {{ ref('raw_loans') }}"
  effects: {daily: breaks}
- name: function-edited
  base_target: ci
  both: &function
    macros/functions.sql: |
      {% macro duckdb__scalar_function_sql(target_relation) %}
      create or replace macro {{ target_relation }}(gross) as {{ model.compiled_code }}
      {% endmacro %}
    functions/net.sql: gross * 0.8
    functions/net.yml: "functions: [{name: net, arguments: [{name: gross, data_type: double}], returns: {data_type: double}}]"
    models/loans.sql: |
      select loan_id, member_id, {{ function('net') }}(fee) as fee, tags, loaned_on from {{ ref('raw_loans') }}
  head: {functions/net.sql: gross * 0.5}
  effects: {fees: any}
- name: column-misspelt
  compile_only: true
  head:
    models/fees.sql: |
      select m.town, sum(l.feee) as fees from {{ ref('loans') }} l join {{ ref('members') }} m using (member_id) group by 1
  effects: {fees: breaks}
- name: unnest-added
  head:
    models/loans.sql: |
      select loan_id, member_id, fee, tags, unnest(string_split(tags, '|')) as tag, loaned_on from {{ ref('raw_loans') }}
  effects: {fees: changes}
- name: lookup-joined-without-a-key
  head:
    models/members.sql: |
      select m.member_id, m.town, l.tags from {{ ref('raw_members') }} m left join {{ ref('loans') }} l on l.member_id = m.member_id
  effects: {fees: changes}

# ---- Must trouble nobody
- name: fewer-rows-outside-production
  both:
    models/loans.sql: |
      select loan_id, member_id, fee, tags, loaned_on from {{ ref('raw_loans') }}
      {% if target.name != 'prod' %} where loaned_on >= '2026-11-01' {% endif %}
  head: {models/members.sql: "-- one row for each member\nselect member_id, town from {{ ref('raw_members') }}"}
  safe: true
- name: columns-made-from-ci-data
  both:
    models/towns.sql: |
      -- depends_on: {{ ref('raw_members') }}
      {% set sample = " where member_id < 2" if target.name != 'prod' else "" %}
      {% set towns = run_query("select distinct town from " ~ ref('raw_members') ~ sample ~ " order by 1").columns[0].values() if execute else [] %}
      select 1 as n{% for t in towns %}, count(*) filter (where town = '{{ t }}') as in_{{ t | lower }}{% endfor %} from {{ ref('members') }}
    models/hull.sql: "select * from {{ ref('towns') }}"
  head: {models/members.sql: "-- one row for each member\nselect member_id, town from {{ ref('raw_members') }}"}
  safe: true
- name: condition-that-always-holds
  head:
    models/loans.sql: "select loan_id, member_id, fee, tags, loaned_on from {{ ref('raw_loans') }} where 1 = 1"
  safe: true
- name: join-respelt
  head:
    models/fees.sql: |
      with l as (select * from {{ ref('loans') }}), m as (select * from {{ ref('members') }})
      select m.town, sum(l.fee) as fees from m inner join l on l.member_id = m.member_id group by m.town
  safe: true
- name: model-split-in-two
  head:
    models/loan_towns.sql: "select m.town, l.fee from {{ ref('loans') }} l join {{ ref('members') }} m using (member_id)"
    models/fees.sql: "select town, sum(fee) as fees from {{ ref('loan_towns') }} group by 1"
  safe: true
- name: lookup-joined-on-its-tested-key
  both:
    models/members.yml: "models: [{name: members, columns: [{name: member_id, data_tests: [unique, not_null]}]}]"
  head:
    models/loans.sql: |
      select l.loan_id, l.member_id, l.fee, l.tags, l.loaned_on, m.town as member_town
      from {{ ref('raw_loans') }} l left join {{ ref('members') }} m on m.member_id = l.member_id
  safe: true
- name: rename-followed-through-a-star
  both:
    models/all_loans.sql: "select l.*, 1 as one from {{ ref('loans') }} l"
    models/fees.sql: "select member_id, sum(fee) as fees from {{ ref('all_loans') }} group by 1"
  head:
    models/loans.sql: "select loan_id, member_id, fee as charge, tags, loaned_on from {{ ref('raw_loans') }}"
    models/fees.sql: "select member_id, sum(charge) as fees from {{ ref('all_loans') }} group by 1"
  spares: [fees, fee_board]
- name: column-added-under-a-dashboard
  head:
    models/fees.sql: |
      select m.town, sum(l.fee) as fees, count(*) as loans from {{ ref('loans') }} l join {{ ref('members') }} m using (member_id) group by 1
  safe: true
- name: unread-seed-column-edited
  head:
    seeds/raw_members.csv: |
      member_id,town,note
      1,Ely,x
      2,Hull,moved house
      3,Ely,z
  spares: [members, fees, fee_board]
- name: grant-added
  head:
    models/fees.yml: "models: [{name: fees, config: {grants: {select: [bi_reader]}}}]"
  safe: true
- name: function-untouched
  both: *function
  head: {models/members.sql: "-- one row for each member\nselect member_id, town from {{ ref('raw_members') }}"}
  safe: true

# ---- Twins of those, and what else dbt does as it runs
- name: split-with-another-threshold
  both:
    models/fees.sql: "select member_id, sum(fee) as fees from {{ ref('loans') }} where fee >= 4 group by 1"
  head:
    models/dear_loans.sql: "select member_id, fee from {{ ref('loans') }} where fee > 4"
    models/fees.sql: "select member_id, sum(fee) as fees from {{ ref('dear_loans') }} group by 1"
  effects: {fee_board: changes}
- name: filter-moved-upstream
  both:
    models/fees.sql: "select member_id, sum(fee) as fees from {{ ref('loans') }} where fee > 0 group by 1"
  head:
    models/loans.sql: "select loan_id, member_id, fee, tags, loaned_on from {{ ref('raw_loans') }} where 0 < fee"
    models/fees.sql: "select member_id, sum(fee) as fees from {{ ref('loans') }} group by 1"
  safe: false
  spares: [fees, fee_board]
- name: ephemeral-model-merged-into-its-reader
  both:
    models/paid.sql: "{{ config(materialized='ephemeral') }} select * from {{ ref('loans') }} where fee > 0"
    models/fees.sql: |
      with per_member as (select member_id, sum(fee) as fees from {{ ref('paid') }} group by 1)
      select * from per_member {% if target.name != 'prod' %} limit 2 {% endif %}
  head:
    models/paid.sql: null
    models/fees.sql: |
      select member_id, sum(fee) as fees from {{ ref('loans') }} where fee > 0 group by member_id
      {% if target.name != 'prod' %} limit 2 {% endif %}
  safe: true
- name: made-incremental
  head:
    models/loans.sql: |
      {{ config(materialized='incremental', unique_key='loan_id') }}
      select loan_id, member_id, fee, tags, loaned_on from {{ ref('raw_loans') }}
      {% if is_incremental() %} where loaned_on >= (select max(loaned_on) from {{ this }}) {% endif %}
  safe: false
  spares: [fees, fee_board]
- name: made-incremental-with-neither-key-nor-filter
  head:
    models/loans.yml: "models: [{name: loans, config: {materialized: incremental}}]"
  effects: {fees: changes}
- name: incremental-loses-a-column-through-a-star
  both:
    models/history.sql: "{{ config(materialized='incremental', unique_key='loan_id') }} select * from {{ ref('loans') }}"
  head:
    models/loans.sql: "select loan_id, member_id, fee, loaned_on from {{ ref('raw_loans') }}"
  effects: {history: breaks}
- name: settings-that-follow-the-target
  both: &by_target
    models/members.sql: |
      {{ config(materialized='incremental' if target.name == 'prod' else 'view', unique_key='member_id') }}
      select member_id, town from {{ ref('raw_members') }}
    models/audit.sql: "{{ config(enabled=target.name == 'prod') }} select count(*) as n from {{ ref('loans') }}"
  head: {models/members.yml: "models: [{name: members, description: One row for each member}]"}
  safe: true
- name: model-that-ci-never-builds-edited
  both: *by_target
  head:
    models/audit.sql: "{{ config(enabled=target.name == 'prod') }} select count(fee) as n from {{ ref('loans') }}"
  safe: false
  spares: [fees]
- name: schema-macro-added
  head:
    macros/schemas.sql: |
      {% macro generate_schema_name(custom, node) %}{{ 'marts' if target.name == 'prod' else target.schema }}{% endmacro %}
  safe: false
