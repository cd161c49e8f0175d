# A replica set or a hosted MongoDB, by its URI. Fill it in and copy it to ../my_launchpad.yaml.
# The login stays out of the URI, which lpad prints when it cannot connect.
uri_mode: true
host: 'mongodb://one.example.org:27017,two.example.org:27017/?replicaSet=rs0&tls=true'
name: my_database
mongoclient_kwargs:
  username: my_user
  password: 'my password'
  authSource: admin
