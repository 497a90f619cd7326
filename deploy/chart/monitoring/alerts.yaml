# Prometheus rules. The chart's metrics.prometheusRule installs them for the Prometheus Operator.
groups:
  - name: template-operator
    rules:
      - alert: TemplateOperatorCleanupBlocked
        expr: >-
          max by (instance_namespace, instance_name, reason)
          (template_operator_blocked_cleanup_age_seconds) > 600
        labels:
          severity: warning
        annotations:
          summary: >-
            The cleanup of {{ $labels.instance_namespace }}/{{ $labels.instance_name }} is blocked
            ({{ $labels.reason }}).
          description: >-
            For the object and its obstacle, run:
            template-operator stuck -n {{ $labels.instance_namespace }}
          runbook_url: docs/runbook.md#a-cleanup-is-blocked

      - alert: TemplateOperatorInstancesFailing
        expr: >-
          sum by (reason)
          (template_operator_instances{phase="Failed", reason!~"DisposalFailed|DeletionBlocked|PruneHeld"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} instances fail with {{ $labels.reason }}."
          description: "For the causes, run: template-operator stuck -A"
          runbook_url: docs/runbook.md#an-instance-fails

      - alert: TemplateOperatorInstancesUnhealthy
        expr: >-
          sum by (template_namespace, template_name)
          (template_operator_template_instances{phase!="Failed", health!~"AllHealthy|Unknown"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $value }} instances of {{ $labels.template_namespace }}/{{ $labels.template_name }}
            have objects that don't work.
          description: "For the causes, run: template-operator stuck -A"
          runbook_url: docs/runbook.md#an-instance-is-not-healthy

      - alert: TemplateOperatorChangeUnhandled
        expr: >-
          max by (instance_namespace, instance_name)
          (template_operator_unhandled_change_age_seconds) > 60
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            A change of {{ $labels.instance_namespace }}/{{ $labels.instance_name }} has not been
            handled, so its status is out of date.
          description: >-
            For the cause, run: template-operator stuck -n {{ $labels.instance_namespace }}
          runbook_url: docs/runbook.md#the-operator-is-in-trouble

      - alert: TemplateOperatorRolloutStalled
        expr: template_operator_rollout{stalled="true"} > 0
        labels:
          severity: warning
        annotations:
          summary: >-
            The rollout of {{ $labels.template_namespace }}/{{ $labels.template_name }} has stopped
            ({{ $labels.phase }}).
          description: >-
            For the cause, run: template-operator rollout status
            -n {{ $labels.template_namespace }} {{ $labels.template_name }}
          runbook_url: docs/runbook.md#a-rollout-has-stopped

      - alert: TemplateOperatorRolloutWaiting
        expr: template_operator_rollout{phase=~"WaitingForApproval|Paused"} > 0
        for: 24h
        labels:
          severity: info
        annotations:
          summary: >-
            The rollout of {{ $labels.template_namespace }}/{{ $labels.template_name }} has been
            waiting for someone for a day.
          description: Approve, resume or abort it with template-operator rollout.
          runbook_url: docs/runbook.md#a-rollout-has-stopped

      - alert: TemplateOperatorAnalysisUnclear
        expr: >-
          template_operator_rollout{approval="analysis"} > 0
          or template_operator_set{approval="analysis"} > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A rollout holds, since one of its metrics gives no number.
          description: "For the cause, run: template-operator stuck -A"
          runbook_url: docs/runbook.md#a-rollout-has-stopped

      - alert: TemplateOperatorWindowClosed
        expr: >-
          template_operator_rollout{phase="WaitingForWindow"} > 0
          or template_operator_set{phase="WaitingForWindow"} > 0
        for: 7d
        labels:
          severity: info
        annotations:
          summary: A rollout has been waiting for its window for a week.
          description: "For the next opening, run: template-operator stuck -A"
          runbook_url: docs/runbook.md#a-rollout-has-stopped

      - alert: TemplateOperatorSetNotReady
        expr: template_operator_set{reason!~"Reconciled|Progressing"} > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            The set {{ $labels.set_namespace }}/{{ $labels.set_name }} is not Ready
            ({{ $labels.reason }}).
          description: >-
            For the cause, run: template-operator status
            -n {{ $labels.set_namespace }} set/{{ $labels.set_name }}
          runbook_url: docs/runbook.md#a-set-is-not-ready

      - alert: TemplateOperatorSetRolloutStalled
        expr: template_operator_set{stalled="true"} > 0
        labels:
          severity: warning
        annotations:
          summary: >-
            The rollout of the set {{ $labels.set_namespace }}/{{ $labels.set_name }} has stopped
            ({{ $labels.phase }}).
          description: >-
            For the cause, run: template-operator rollout status
            -n {{ $labels.set_namespace }} set/{{ $labels.set_name }}
          runbook_url: docs/runbook.md#a-rollout-has-stopped

      - alert: TemplateOperatorSetRolloutWaiting
        expr: template_operator_set{phase=~"WaitingForApproval|Paused"} > 0
        for: 24h
        labels:
          severity: info
        annotations:
          summary: >-
            The rollout of the set {{ $labels.set_namespace }}/{{ $labels.set_name }} has been
            waiting for someone for a day.
          description: Approve, resume or abort it with template-operator rollout.
          runbook_url: docs/runbook.md#a-rollout-has-stopped

      - alert: TemplateOperatorTemporalDown
        expr: max(template_operator_temporal_up) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Temporal does not answer, so no change is applied.
          description: "For the error, run: template-operator stuck -A"
          runbook_url: docs/runbook.md#the-operator-is-in-trouble

      - alert: TemplateOperatorNoActiveWatcher
        expr: absent(template_operator_blocked_cleanups)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No watcher is active, so changes go unseen.
          description: Check that the watcher's pods run, and read what their /readyz says.
          runbook_url: docs/runbook.md#the-operator-is-in-trouble

      - alert: TemplateOperatorSignalsWaiting
        expr: max(template_operator_signals_waiting) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} workflows have yet to be told of a change."
          description: Temporal is unreachable, or the workers don't keep up.
          runbook_url: docs/runbook.md#the-operator-is-in-trouble

      - alert: TemplateOperatorWorkersBehind
        expr: >-
          histogram_quantile(0.9, sum by (le)
          (rate(temporal_workflow_task_schedule_to_start_latency_seconds_bucket[10m]))) > 5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Workflows wait more than 5 s for a worker.
          description: Add workers, or raise --concurrency.
          runbook_url: docs/runbook.md#the-operator-is-in-trouble

      - alert: TemplateOperatorWorkflowTasksFailing
        expr: sum(rate(temporal_workflow_task_execution_failed_total[15m])) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The workers can't run some workflows.
          description: "To find them, run this version's: template-operator replay"
          runbook_url: docs/runbook.md#the-operator-is-in-trouble

      - alert: TemplateOperatorInternalErrors
        expr: >-
          sum by (step)
          (rate(template_operator_step_duration_seconds_count{result="error"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: The step {{ $labels.step }} hits an internal error.
          description: Look for the event "internal error" in the worker's log.
          runbook_url: docs/runbook.md#the-operator-is-in-trouble
