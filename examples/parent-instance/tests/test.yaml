apiVersion: templates.v2.stakater.com/v2alpha1
kind: TemplateTest
files: [../template.yaml, ../../namespace-defaults]
cases:
  - name: each child gets the defaults
    instance: {namespace: platform, template: tenants, parameters: {namespaces: [payments, search]}}
    expect:
      - {match: {kind: TemplateInstance, name: defaults}, count: 2}
      - {match: {kind: NetworkPolicy}, count: 2}
