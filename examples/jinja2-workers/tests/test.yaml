apiVersion: templates.v2.stakater.com/v2alpha1
kind: TemplateTest
files: [..]
cases:
  - name: each queue gets its workers
    expect:
      - {match: {kind: Deployment}, count: 2}
      - {match: {name: billing-invoices}, assert: spec.replicas == 3}
  - name: the broker comes from the ConfigMap
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: broker}, data: {url: "amqps://other"}}
    expect:
      - match: {kind: Deployment}
        assert: "'amqps://other' in spec.template.spec.containers[0].args"
