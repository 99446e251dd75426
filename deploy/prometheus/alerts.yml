groups:
  # These come from the shared ledger, so `max` gives one alert however many replicas there are.
  # A service with one store has no label `product`, and then neither have its alerts.
  - name: scarf-model
    rules:
      - alert: ScarfCertificateBreached
        # The range keeps it firing while a restarted service counts the outcomes again.
        expr: max by (product) (max_over_time(scarf_certificate_state{state="breached"}[5m])) == 1
        labels: {severity: critical}
        annotations:
          summary: Automatic approvals default more often, or lose more money, than the certified limit allows.
          runbook: docs/how-to/runbooks.md#scarfcertificatebreached
      - alert: ScarfEarlyWarning
        expr: max by (product) (max_over_time(scarf_early_warning_state{state="warning"}[5m])) == 1
        labels: {severity: critical}
        annotations:
          summary: Far more loans are falling into arrears than the book's own curve expects.
          runbook: docs/how-to/runbooks.md#scarfearlywarning
      - alert: ScarfBrakeOn
        expr: max by (product) (scarf_brake_stress) > 0 unless max by (product) (scarf_brake_cleared) == 1
        labels: {severity: warning}
        annotations:
          summary: The brake is referring applications that the model would approve.
          runbook: docs/how-to/runbooks.md#scarfbrakeon
      - alert: ScarfBrakeCleared
        expr: max by (product) (scarf_brake_cleared) == 1
        labels: {severity: warning}
        annotations:
          summary: The brake is still on, although the evidence of a downturn has cleared.
          runbook: docs/how-to/runbooks.md#scarfbrakecleared
      - alert: ScarfOffersStopped
        expr: max by (product) (scarf_offers_stopped) == 1
        labels: {severity: warning}
        annotations:
          summary: Counter-offers are stopped, by their live test or by a person.
          runbook: docs/how-to/runbooks.md#scarfoffersstopped
      - alert: ScarfCertificateStale
        expr: max by (product) (scarf_certificate_state{state="stale"}) == 1
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: Applicants have drifted for half an hour, so the guarantee does not cover them.
          runbook: docs/how-to/runbooks.md#scarfcertificatestale
      - alert: ScarfDrift
        expr: max by (product, kind) (scarf_drift_alarm) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.kind }} alarm is firing.
          features: >-
            {{ range $place, $one := printf "max by (feature) (scarf_drift_feature{kind='%s',product='%s'})" $labels.kind $labels.product
            | query | sortByLabel "feature" }}{{ if $place }}, {{ end }}{{ $one.Labels.feature }}{{ end }}
          runbook: docs/how-to/runbooks.md#scarfdrift
      - alert: ScarfOutcomesMissing
        expr: >-
          max by (product) (sum by (product, instance) (scarf_matured_approvals{outcome="unknown"})
          / sum by (product, instance) (scarf_matured_approvals)) > 0.05
          or max by (product, model_version) (
          sum by (product, instance, model_version) (scarf_challenger_matured_approvals{outcome="unknown"})
          / sum by (product, instance, model_version) (scarf_challenger_matured_approvals)) > 0.05
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Over 5% of matured approvals have no outcome.
          runbook: docs/how-to/runbooks.md#scarfoutcomesmissing
      - alert: ScarfChallengerBreached
        expr: >-
          max by (product, model_version) (max_over_time(scarf_challenger_certificate_state{state="breached"}[5m])) == 1
        labels: {severity: critical}
        annotations:
          summary: The approvals of the challenger {{ $labels.model_version }} break a certified limit.
          runbook: docs/how-to/runbooks.md#scarfchallengerbreached
      - alert: ScarfChallengerStale
        expr: max by (product, model_version) (scarf_challenger_certificate_state{state="stale"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The guarantee of the challenger {{ $labels.model_version }} does not cover today's applicants.
          runbook: docs/how-to/runbooks.md#scarfchallengerstale
      - alert: ScarfChallengerDown
        expr: scarf_challenger_loaded == 0 or (scarf_challenger_monitor_up == 0 and on (instance, product) scarf_monitor_up == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The challenger {{ $labels.model_version }} cannot be loaded or watched.
          runbook: docs/how-to/runbooks.md#scarfchallengerdown
      - alert: ScarfNoticesLate
        expr: max by (product) (scarf_notices_late) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The notices of {{ $value }} decline(s) are late.
          runbook: docs/how-to/runbooks.md#scarfnoticeslate
      - alert: ScarfReviewQueueOld
        # A lender who records no verdicts has no idle time, and one who gave up has a long one.
        expr: >-
          max by (product) (scarf_review_queue_age_seconds) > 4 * 86400
          and max by (product) (scarf_review_idle_seconds) < 30 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The oldest open referral has waited {{ $value | humanizeDuration }}.
          runbook: docs/how-to/runbooks.md#scarfreviewqueueold
      - alert: ScarfReviewedLoansDefaulting
        expr: max by (product, decision) (scarf_review_above_prediction) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Loans that a person approved after a "{{ $labels.decision }}" default more often than predicted.
          runbook: docs/how-to/runbooks.md#scarfreviewedloansdefaulting
      - alert: ScarfHalted
        expr: max by (product) (scarf_halted) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The stop switch is on, and every application is referred.
          runbook: docs/how-to/runbooks.md#scarfhalted

  - name: scarf-service
    rules:
      - alert: ScarfDown
        expr: up{job="scarf"} == 0 or absent(up{job="scarf"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot reach the service.
          runbook: docs/how-to/runbooks.md#scarfdown
      - alert: ScarfNoChampion
        expr: scarf_champion_loaded == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No model is loaded, so nothing is decided.
          runbook: docs/how-to/runbooks.md#scarfnochampion
      - alert: ScarfStoreUnreadable
        expr: scarf_store_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The store's champion or state cannot be loaded.
          runbook: docs/how-to/runbooks.md#scarfstoreunreadable
      - alert: ScarfLedgerDown
        expr: scarf_ledger_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The ledger cannot be written, so nothing is decided.
          runbook: docs/how-to/runbooks.md#scarfledgerdown
      - alert: ScarfMonitorDown
        expr: scarf_monitor_up == 0 and scarf_ledger_up == 1 and scarf_champion_loaded == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Decisions go on, but drift and the certificate are not being watched.
          runbook: docs/how-to/runbooks.md#scarfmonitordown
      - alert: ScarfDecisionsFailing
        expr: >-
          sum by (product, instance) (rate(scarf_requests_total{route=~"/decide.*|.*/infer", status=~"5.."}[5m]))
          / sum by (product, instance) (rate(scarf_requests_total{route=~"/decide.*|.*/infer"}[5m])) > 0.01
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of deciding calls fail.
          runbook: docs/how-to/runbooks.md#scarfdecisionsfailing
      - alert: ScarfRequestsRejected
        expr: >-
          sum by (product, instance) (rate(scarf_requests_total{route=~"/decide.*|.*/infer", status=~"4.."}[5m]))
          / sum by (product, instance) (rate(scarf_requests_total{route=~"/decide.*|.*/infer"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of deciding calls are rejected, and the drift alarms never see those.
          runbook: docs/how-to/runbooks.md#scarfrequestsrejected
      - alert: ScarfSlow
        expr: >-
          histogram_quantile(0.99,
          sum by (product, instance, le) (rate(scarf_request_duration_seconds_bucket{route="/decide"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of single decisions take more than 250 ms.
          runbook: docs/how-to/runbooks.md#scarfslow
      - alert: ScarfWebhooksWaiting
        expr: max by (product) (scarf_webhook_backlog_age_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An event has waited {{ $value | humanizeDuration }} for the webhook's receiver to accept it.
          runbook: docs/how-to/runbooks.md#scarfwebhookswaiting
