# A MongoDB server with a login and TLS. Fill it in and copy it to ../my_launchpad.yaml.
host: mongodb.example.org
port: 27017
name: my_database
username: my_user
password: 'my password'
authsource: my_database  # the database that holds the user; often admin
mongoclient_kwargs:
  tls: true
  tlsCAFile: /absolute/path/to/ca.pem  # leave out if a public authority signed the certificate
  # tlsCertificateKeyFile: /absolute/path/to/client.pem  # if the server asks for one of yours
