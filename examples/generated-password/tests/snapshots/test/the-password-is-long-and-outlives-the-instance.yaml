# Written by `template-operator test --update`.
apiVersion: v1
data:
  password: bkVER2Z4dnA1eXpWeUlhc3NIem43YlN0cUcyWFJSWm4=
kind: Secret
metadata:
  annotations:
    templates.v2.stakater.com/deletion-policy: Orphan
    templates.v2.stakater.com/instance-ref: default/orders
  labels:
    templates.v2.stakater.com/instance: orders
    templates.v2.stakater.com/instance-name: orders
    templates.v2.stakater.com/instance-namespace: default
  name: orders-password
  namespace: default
---
apiVersion: v1
data:
  PGHOST: db
  PGUSER: app
kind: ConfigMap
metadata:
  annotations:
    templates.v2.stakater.com/instance-ref: default/orders
  labels:
    templates.v2.stakater.com/instance: orders
    templates.v2.stakater.com/instance-name: orders
    templates.v2.stakater.com/instance-namespace: default
  name: orders-connection
  namespace: default
