apiVersion: templates.v2.stakater.com/v2alpha1
kind: TemplateTest
files: [..]
cases:
  - name: the group may edit its own namespace
    expect:
      - {match: {kind: Namespace, name: checkout}, count: 1}
      - match: {kind: RoleBinding, namespace: checkout}
        assert: subjects.map(s, s.name) == ['checkout-team'] && roleRef.name == 'edit'
