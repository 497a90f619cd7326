apiVersion: v1
kind: Namespace
metadata:
  name: platform
---
apiVersion: v1
kind: Namespace
metadata:
  name: payments
  labels:
    example.com/size: large
---
apiVersion: v1
kind: Namespace
metadata:
  name: search
  labels:
    example.com/size: small
