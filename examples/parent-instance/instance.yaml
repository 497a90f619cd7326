apiVersion: templates.v2.stakater.com/v2alpha1
kind: TemplateInstance
metadata: {name: tenants, namespace: platform}
spec:
  templateRef: {name: tenants}
  parameters:
    - {name: namespaces, value: [legacy]}
