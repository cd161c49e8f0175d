"""Opening what an earlier version stored.

`from_1` rewrites each kind of document, `changed_physics` deals with fixes that change a
calculation's result, and `in_place` applies both to a campaign in the database.
"""
