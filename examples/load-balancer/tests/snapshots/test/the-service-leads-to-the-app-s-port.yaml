# Written by `template-operator test --update`.
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    templates.v2.stakater.com/instance-ref: default/shop
  labels:
    templates.v2.stakater.com/instance: shop
    templates.v2.stakater.com/instance-name: shop
    templates.v2.stakater.com/instance-namespace: default
  name: shop
  namespace: default
spec:
  replicas: 2
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
    spec:
      containers:
      - image: shop:2.4.1
        name: app
        ports:
        - containerPort: 9000
          name: http
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    templates.v2.stakater.com/instance-ref: default/shop
  labels:
    templates.v2.stakater.com/instance: shop
    templates.v2.stakater.com/instance-name: shop
    templates.v2.stakater.com/instance-namespace: default
  name: shop
  namespace: default
spec:
  ports:
  - port: 80
    targetPort: http
  selector:
    app: shop
  type: LoadBalancer
