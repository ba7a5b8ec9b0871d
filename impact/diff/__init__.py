"""Two versions of a project in, the changes between them out. Only `stored` uses Django.

Each format lists the units that differ as `Edit`s. `comparing` finds the typed changes of the assets, and
`accounting` lets no edit pass that neither those nor a named rule cover.
"""
