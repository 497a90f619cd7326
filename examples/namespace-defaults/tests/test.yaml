apiVersion: templates.v2.stakater.com/v2alpha1
kind: TemplateTest
files: [..]
cases:
  - name: listed and labelled namespaces get a quota by their size
    objects:
      - {apiVersion: v1, kind: Namespace, metadata: {name: mail, labels: {example.com/tenant: "true"}}}
      - {apiVersion: v1, kind: Namespace, metadata: {name: other}}
    expect:
      - {match: {kind: ResourceQuota}, count: 3}
      - {match: {kind: ResourceQuota, namespace: payments}, assert: "spec.hard.cpu == '32'"}
      - {match: {kind: ResourceQuota, namespace: mail}, assert: "spec.hard.cpu == '4'"}
      - {match: {namespace: other}, count: 0}
  - name: a tenant can't choose the login
    instance: {namespace: search, template: namespace-defaults, parameters: {login: mine}}
    expectFailure: OverrideNotAllowed
