route:
  receiver: on-call
  # Whatever is wrong with one model version arrives as one notification.
  group_by: [task, model, version]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 4h
  routes:
    - matchers: [severity="warning"]
      receiver: team
      repeat_interval: 24h

# No rule here mutes a model's alert for a pipeline's. The service itself opens none on counts that
# are corrupt, and one that is firing must not go quiet.
inhibit_rules:
  - source_matchers: [alertname="RecallDrop"]
    target_matchers: [alertname=~"PrecisionDrop|RecallBelowFloor|OneClassPredicted|FlagRateShift"]
    equal: [task, model, version]
  - source_matchers: [alertname="OneClassPredicted"]
    target_matchers: [alertname="FlagRateShift"]
    equal: [task, model, version]
  - source_matchers: [alertname="KafkaUnreachable"]
    target_matchers: [alertname=~"PredictionsStopped|OutcomesStopped|ConsumerLag|ShardsIncomplete"]
    equal: [task]
  - source_matchers: [alertname=~"PredictionsStopped|RecordsRejected"]
    target_matchers: [alertname=~"OutcomesStopped|IdsNotMatching"]
    equal: [task]

# Until a receiver is given a destination, its alerts show only in Alertmanager's own page.
receivers:
  - name: on-call
    # webhook_configs: [{ url: "https://pager.example/hook" }]
  - name: team
    # webhook_configs: [{ url: "https://chat.example/hook" }]
