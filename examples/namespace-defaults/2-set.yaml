apiVersion: templates.v2.stakater.com/v2alpha1
kind: TemplateInstanceSet
metadata: {name: defaults, namespace: platform}
spec:
  createNamespaces: true
  generators:
    - namespaces: {selector: {matchLabels: {example.com/tenant: "true"}}}
    - list:
        elements:
          - {namespace: payments, labels: {example.com/size: large}}
          - {namespace: search}
  template:
    spec: {templateRef: {name: namespace-defaults}}
  overrides:
    - selector: {matchLabels: {example.com/size: large}}
      parameters: [{name: cpu, value: "32"}]
