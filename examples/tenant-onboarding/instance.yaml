apiVersion: templates.v2.stakater.com/v2alpha1
kind: TemplateInstance
metadata:
  name: checkout
spec:
  templateRef: {name: tenant}
  parameters:
    - {name: group, value: checkout-team}
