global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules/*.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  # The rules expect this job's name, and every replica as a target of its own.
  - job_name: streameval
    dns_sd_configs:
      - names: [streameval]
        type: A
        port: 9464
        refresh_interval: 10s
