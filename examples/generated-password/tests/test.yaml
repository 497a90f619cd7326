apiVersion: templates.v2.stakater.com/v2alpha1
kind: TemplateTest
files: [../template.yaml]
cases:
  - name: the password is long and outlives the instance
    instance: {name: orders, template: database-login, parameters: {host: db}}
    expect:
      - match: {kind: Secret, name: orders-password}
        assert: size(base64.decode(data.password)) == 32
      - match: {kind: Secret}
        assert: metadata.annotations['templates.v2.stakater.com/deletion-policy'] == 'Orphan'
    snapshot: true
  - name: the host is required
    instance: {template: database-login}
    expectFailure: InvalidParameter
    expectMessage: "'host' is required"
