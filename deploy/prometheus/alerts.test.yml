# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: ScarfCertificateBreached
    interval: 1m
    input_series:
      - series: scarf_certificate_state{state="breached"}
        values: 0x9 1x2 0x20
    promql_expr_test:
      - expr: &ScarfCertificateBreached count(ALERTS{alertname="ScarfCertificateBreached", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: *ScarfCertificateBreached
        eval_time: 10m
        exp_samples: [{value: 1}]
      - expr: *ScarfCertificateBreached
        eval_time: 15m
        exp_samples: [{value: 1}]
      - expr: *ScarfCertificateBreached
        eval_time: 20m
        exp_samples: []

  - name: ScarfEarlyWarning
    interval: 1m
    input_series:
      - series: scarf_early_warning_state{state="warning"}
        values: 0x9 1x9
    promql_expr_test:
      - expr: &ScarfEarlyWarning count(ALERTS{alertname="ScarfEarlyWarning", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: *ScarfEarlyWarning
        eval_time: 10m
        exp_samples: [{value: 1}]

  - name: ScarfBrakeOn
    interval: 1m
    input_series:
      - series: scarf_brake_stress
        values: 2x19
      - series: scarf_brake_cleared
        values: 0x9 1x9
    promql_expr_test:
      - expr: &ScarfBrakeOn count(ALERTS{alertname="ScarfBrakeOn", alertstate="firing"})
        eval_time: 12m
        exp_samples: []
      - expr: *ScarfBrakeOn
        eval_time: 5m
        exp_samples: [{value: 1}]

  - name: ScarfBrakeCleared
    interval: 1m
    input_series:
      - series: scarf_brake_stress
        values: 2x19
      - series: scarf_brake_cleared
        values: 0x9 1x9
    promql_expr_test:
      - expr: &ScarfBrakeCleared count(ALERTS{alertname="ScarfBrakeCleared", alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: *ScarfBrakeCleared
        eval_time: 12m
        exp_samples: [{value: 1}]

  - name: ScarfOffersStopped
    interval: 1m
    input_series:
      - series: scarf_offers_stopped
        values: 0x9 1x9
    promql_expr_test:
      - expr: &ScarfOffersStopped count(ALERTS{alertname="ScarfOffersStopped", alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: *ScarfOffersStopped
        eval_time: 12m
        exp_samples: [{value: 1}]

  - name: ScarfCertificateStale
    interval: 1m
    input_series:
      - series: scarf_certificate_state{state="stale"}
        values: 0x39 1x40
    promql_expr_test:
      - expr: &ScarfCertificateStale count(ALERTS{alertname="ScarfCertificateStale", alertstate="firing"})
        eval_time: 39m
        exp_samples: []
      - expr: *ScarfCertificateStale
        eval_time: 65m
        exp_samples: []
      - expr: *ScarfCertificateStale
        eval_time: 71m
        exp_samples: [{value: 1}]

  - name: ScarfDrift
    interval: 1m
    input_series:
      - series: scarf_drift_alarm{kind="psi", instance="a"}
        values: 0x4 1x4 0x4
      - series: scarf_drift_alarm{kind="psi", instance="b"}
        values: 0x4 1x4 0x4
      - series: scarf_drift_feature{kind="psi", feature="income"}
        values: 1x14
      - series: scarf_drift_feature{kind="psi", feature="amount"}
        values: 1x14
      - series: scarf_drift_feature{kind="missingness", feature="housing"}
        values: 1x14
    promql_expr_test:
      - expr: &ScarfDrift count(ALERTS{alertname="ScarfDrift", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: *ScarfDrift
        eval_time: 7m
        exp_samples: [{value: 1}]
      - expr: *ScarfDrift
        eval_time: 11m
        exp_samples: []
    alert_rule_test:
      - alertname: ScarfDrift
        eval_time: 7m
        exp_alerts:
          - exp_labels: {kind: psi, severity: warning}
            exp_annotations:
              summary: The psi alarm is firing.
              features: amount, income
              runbook: docs/how-to/runbooks.md#scarfdrift

  - name: ScarfOutcomesMissing
    interval: 1m
    input_series:
      - series: scarf_matured_approvals{outcome="repaid"}
        values: 96x800
      - series: scarf_matured_approvals{outcome="unknown"}
        values: 4x399 6x400
      - series: scarf_challenger_matured_approvals{outcome="repaid", model_version="v2"}
        values: 96x800
      - series: scarf_challenger_matured_approvals{outcome="unknown", model_version="v2"}
        values: 4x419 6x380
    promql_expr_test:
      - expr: &ScarfOutcomesMissing count(ALERTS{alertname="ScarfOutcomesMissing", alertstate="firing"})
        eval_time: 399m
        exp_samples: []
      - expr: *ScarfOutcomesMissing
        eval_time: 770m
        exp_samples: [{value: 1}]
      - expr: *ScarfOutcomesMissing
        eval_time: 790m
        exp_samples: [{value: 2}]

  - name: ScarfChallengerBreached
    interval: 1m
    input_series:
      - series: scarf_challenger_certificate_state{state="breached", model_version="v2"}
        values: 0x9 1x5
    promql_expr_test:
      - expr: &ScarfChallengerBreached count(ALERTS{alertname="ScarfChallengerBreached", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: *ScarfChallengerBreached
        eval_time: 10m
        exp_samples: [{value: 1}]

  - name: ScarfChallengerStale
    interval: 1m
    input_series:
      - series: scarf_challenger_certificate_state{state="stale", model_version="v2"}
        values: 0x9 1x40
    promql_expr_test:
      - expr: &ScarfChallengerStale count(ALERTS{alertname="ScarfChallengerStale", alertstate="firing"})
        eval_time: 35m
        exp_samples: []
      - expr: *ScarfChallengerStale
        eval_time: 41m
        exp_samples: [{value: 1}]

  - name: ScarfChallengerDown
    interval: 1m
    input_series:
      - series: scarf_challenger_loaded{instance="a"}
        values: 1x4 0x10
      - series: scarf_challenger_monitor_up{instance="b"}
        values: 1x4 0x10
      - series: scarf_monitor_up{instance="b"}
        values: 1x15
    promql_expr_test:
      - expr: &ScarfChallengerDown count(ALERTS{alertname="ScarfChallengerDown", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: *ScarfChallengerDown
        eval_time: 11m
        exp_samples: [{value: 2}]

  - name: ScarfNoticesLate
    interval: 1m
    input_series:
      - series: scarf_notices_late
        values: 0x19 3x19
    promql_expr_test:
      - expr: &ScarfNoticesLate count(ALERTS{alertname="ScarfNoticesLate", alertstate="firing"})
        eval_time: 19m
        exp_samples: []
      - expr: *ScarfNoticesLate
        eval_time: 37m
        exp_samples: [{value: 1}]

  - name: ScarfReviewQueueOld
    interval: 1m
    input_series:
      # Ninety minutes each: no verdicts, a young queue, an old one, and verdicts given up long ago.
      - series: scarf_review_queue_age_seconds
        values: 400000x89 300000x89 400000x179
      - series: scarf_review_idle_seconds
        values: _x90 60x179 3000000x89
    promql_expr_test:
      - expr: &ScarfReviewQueueOld count(ALERTS{alertname="ScarfReviewQueueOld", alertstate="firing"})
        eval_time: 89m
        exp_samples: []
      - expr: *ScarfReviewQueueOld
        eval_time: 179m
        exp_samples: []
      - expr: *ScarfReviewQueueOld
        eval_time: 230m
        exp_samples: []
      - expr: *ScarfReviewQueueOld
        eval_time: 250m
        exp_samples: [{value: 1}]
      - expr: *ScarfReviewQueueOld
        eval_time: 359m
        exp_samples: []

  - name: ScarfReviewedLoansDefaulting
    interval: 1m
    input_series:
      - series: scarf_review_above_prediction{decision="refer", instance="a"}
        values: 0x69 1x70
      - series: scarf_review_above_prediction{decision="refer", instance="b"}
        values: 0x69 1x70
      - series: scarf_review_above_prediction{decision="decline", instance="a"}
        values: 0x140
    promql_expr_test:
      - expr: &ScarfReviewedLoansDefaulting count(ALERTS{alertname="ScarfReviewedLoansDefaulting", alertstate="firing"})
        eval_time: 120m
        exp_samples: []
      - expr: *ScarfReviewedLoansDefaulting
        eval_time: 135m
        exp_samples: [{value: 1}]

  - name: ScarfHalted
    interval: 1m
    input_series:
      - series: scarf_halted
        values: 0x19 1x20
    promql_expr_test:
      - expr: &ScarfHalted count(ALERTS{alertname="ScarfHalted", alertstate="firing"})
        eval_time: 19m
        exp_samples: []
      - expr: *ScarfHalted
        eval_time: 30m
        exp_samples: []
      - expr: *ScarfHalted
        eval_time: 36m
        exp_samples: [{value: 1}]

  - name: ScarfDown
    interval: 1m
    input_series:
      - series: up{job="scarf"}
        values: 1x4 0x4 1x4 stale
    promql_expr_test:
      - expr: &ScarfDown count(ALERTS{alertname="ScarfDown", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: *ScarfDown
        eval_time: 7m
        exp_samples: [{value: 1}]
      - expr: *ScarfDown
        eval_time: 12m
        exp_samples: []
      - expr: *ScarfDown
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: ScarfNoChampion
    interval: 1m
    input_series:
      - series: scarf_champion_loaded
        values: 0x4 1x4
    promql_expr_test:
      - expr: &ScarfNoChampion count(ALERTS{alertname="ScarfNoChampion", alertstate="firing"})
        eval_time: 3m
        exp_samples: [{value: 1}]
      - expr: *ScarfNoChampion
        eval_time: 8m
        exp_samples: []

  - name: ScarfStoreUnreadable
    interval: 1m
    input_series:
      - series: scarf_store_up
        values: 1x4 0x4
    promql_expr_test:
      - expr: &ScarfStoreUnreadable count(ALERTS{alertname="ScarfStoreUnreadable", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: *ScarfStoreUnreadable
        eval_time: 8m
        exp_samples: [{value: 1}]

  - name: ScarfLedgerDown
    interval: 1m
    input_series:
      - series: scarf_ledger_up
        values: 1x4 0x4
    promql_expr_test:
      - expr: &ScarfLedgerDown count(ALERTS{alertname="ScarfLedgerDown", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: *ScarfLedgerDown
        eval_time: 7m
        exp_samples: [{value: 1}]

  - name: ScarfMonitorDown
    interval: 1m
    input_series:
      - series: scarf_monitor_up
        values: 1x9 0x20
      - series: scarf_ledger_up
        values: 1x19 0x10
      - series: scarf_champion_loaded
        values: 1x30
    promql_expr_test:
      - expr: &ScarfMonitorDown count(ALERTS{alertname="ScarfMonitorDown", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: *ScarfMonitorDown
        eval_time: 16m
        exp_samples: [{value: 1}]
      - expr: *ScarfMonitorDown
        eval_time: 29m
        exp_samples: []

  - name: ScarfDecisionsFailing
    interval: 1m
    input_series:
      - series: scarf_requests_total{route="/decide", status="200"}
        values: 0+1000x30
      - series: scarf_requests_total{route="/decide", status="503"}
        values: 0+5x14 100+30x15
    promql_expr_test:
      - expr: &ScarfDecisionsFailing count(ALERTS{alertname="ScarfDecisionsFailing", alertstate="firing"})
        eval_time: 14m
        exp_samples: []
      - expr: *ScarfDecisionsFailing
        eval_time: 25m
        exp_samples: [{value: 1}]

  - name: ScarfRequestsRejected
    interval: 1m
    input_series:
      - series: scarf_requests_total{route="/decide", status="200"}
        values: 0+100x40
      - series: scarf_requests_total{route="/decide", status="422"}
        values: 0+2x19 50+10x20
    promql_expr_test:
      - expr: &ScarfRequestsRejected count(ALERTS{alertname="ScarfRequestsRejected", alertstate="firing"})
        eval_time: 19m
        exp_samples: []
      - expr: *ScarfRequestsRejected
        eval_time: 39m
        exp_samples: [{value: 1}]

  - name: ScarfSlow
    interval: 1m
    input_series:
      - series: scarf_request_duration_seconds_bucket{route="/decide", le="0.25"}
        values: 0+100x19 1990+90x20
      - series: scarf_request_duration_seconds_bucket{route="/decide", le="0.5"}
        values: 0+100x40
      - series: scarf_request_duration_seconds_bucket{route="/decide", le="+Inf"}
        values: 0+100x40
    promql_expr_test:
      - expr: &ScarfSlow count(ALERTS{alertname="ScarfSlow", alertstate="firing"})
        eval_time: 19m
        exp_samples: []
      - expr: *ScarfSlow
        eval_time: 39m
        exp_samples: [{value: 1}]

  - name: ScarfWebhooksWaiting
    interval: 1m
    input_series:
      - series: scarf_webhook_backlog_age_seconds{instance="a"}
        values: 0+60x20 0x5
      - series: scarf_webhook_backlog_age_seconds{instance="b"}
        values: 0+60x20 0x5
    promql_expr_test:
      - expr: &ScarfWebhooksWaiting count(ALERTS{alertname="ScarfWebhooksWaiting", alertstate="firing"})
        eval_time: 14m
        exp_samples: []
      - expr: *ScarfWebhooksWaiting
        eval_time: 17m
        exp_samples: [{value: 1}]
      - expr: *ScarfWebhooksWaiting
        eval_time: 22m
        exp_samples: []
