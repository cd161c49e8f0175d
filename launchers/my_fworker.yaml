name: mdts worker

# Empty takes every category. Otherwise give the campaign's queue.category, or a list of them.
category: ''

# Only campaigns' Fireworks, and not other work in a shared database. To serve one campaign:
# '{"spec.mdts.campaign": "its-name"}'
query: '{"spec.mdts.job": {"$exists": true}}'

# What differs between machines, such as a calculator's command. FireWorks stores this in the
# database with each launch, so keep secrets out of it.
env: {}
