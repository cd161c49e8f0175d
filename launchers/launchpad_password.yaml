# A MongoDB server with a login. Fill it in and copy it to ../my_launchpad.yaml.
host: mongodb.example.org
port: 27017
name: my_database
username: my_user
password: 'my password'
authsource: my_database  # the database that holds the user; often admin
