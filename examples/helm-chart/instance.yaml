apiVersion: templates.v2.stakater.com/v2alpha1
kind: TemplateInstance
metadata:
  name: carts
  labels:
    team: shop
spec:
  templateRef:
    name: cache
  parameters:
    - name: memory
      value: 1gb
