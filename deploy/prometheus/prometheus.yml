global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - alerts.yml

scrape_configs:
  # One target for each replica. Any worker answers for all of that replica's workers.
  - job_name: scarf
    static_configs:
      - targets: ["scarf:8000"]
