"""Each operation, written once for both clients.

`model` is an id, a name (its newest version), `name:3` or `name@alias`. `read` overrides how a
file is read, as `{"decimal": ","}`.
"""
