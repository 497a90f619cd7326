apiVersion: templates.v2.stakater.com/v2alpha1
kind: TemplateInstance
metadata:
  name: orders
spec:
  templateRef:
    name: database-login
  parameters:
    - name: host
      value: postgres.databases
