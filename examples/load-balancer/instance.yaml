apiVersion: templates.v2.stakater.com/v2alpha1
kind: TemplateInstance
metadata:
  name: shop
spec:
  templateRef:
    name: public-app
  parameters:
    - name: image
      value: registry.example.com/shop:2.4.1
    - name: replicas
      value: 3
