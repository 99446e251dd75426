apiVersion: 1
providers:
  - name: scarf
    folder: SCARF
    type: file
    options:
      path: /etc/grafana/dashboards
