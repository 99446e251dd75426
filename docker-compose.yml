# Copy .env.example to .env and fill it in, then run: docker compose up --build --wait

x-scarf: &scarf
  build: .
  volumes:
    - models:/models
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-lasting: &lasting
  restart: unless-stopped
  logging:
    driver: local # which rotates its files

services:
  # Trains the demo's model if the store is empty, and otherwise changes nothing.
  first-model:
    <<: *scarf
    command: [demo, --no-serve]
    healthcheck:
      disable: true

  scarf:
    <<: [*scarf, *lasting]
    command: [serve, --host, 0.0.0.0, --workers, "${SCARF_WORKERS:-2}"]
    environment:
      SCARF_DECIDE_TOKEN: ${SCARF_DECIDE_TOKEN:?set it in .env}
      SCARF_ADMIN_TOKEN: ${SCARF_ADMIN_TOKEN:?set it in .env}
      SCARF_OUTCOMES_TOKEN: ${SCARF_OUTCOMES_TOKEN:-}
      SCARF_REVIEW_TOKEN: ${SCARF_REVIEW_TOKEN:-}
      SCARF_SENIOR_TOKEN: ${SCARF_SENIOR_TOKEN:-}
      SCARF_REVIEW_AMOUNT_LIMIT: ${SCARF_REVIEW_AMOUNT_LIMIT:-}
      SCARF_SECOND_APPROVER: ${SCARF_SECOND_APPROVER:-}
      SCARF_SESSION_IDLE_MINUTES: ${SCARF_SESSION_IDLE_MINUTES:-}
      SCARF_OIDC_ISSUER: ${SCARF_OIDC_ISSUER:-}
      SCARF_OIDC_CLIENT_ID: ${SCARF_OIDC_CLIENT_ID:-}
      SCARF_OIDC_CLIENT_SECRET: ${SCARF_OIDC_CLIENT_SECRET:-}
      SCARF_OIDC_GROUPS: ${SCARF_OIDC_GROUPS:-}
      SCARF_OIDC_GROUPS_CLAIM: ${SCARF_OIDC_GROUPS_CLAIM:-}
      SCARF_PRODUCTS: ${SCARF_PRODUCTS:-}
      SCARF_LEDGER_TIMEOUT_SECONDS: ${SCARF_LEDGER_TIMEOUT_SECONDS:-}
      SCARF_MAX_QUEUED: ${SCARF_MAX_QUEUED:-}
      SCARF_MAX_CONNECTIONS: ${SCARF_MAX_CONNECTIONS:-}
      SCARF_WINDOW: ${SCARF_WINDOW:-}
      SCARF_OUTCOME_HORIZON_DAYS: ${SCARF_OUTCOME_HORIZON_DAYS:-}
      SCARF_DEFAULT_DAYS_PAST_DUE: ${SCARF_DEFAULT_DAYS_PAST_DUE:-}
      SCARF_REFERRAL_LAPSE_DAYS: ${SCARF_REFERRAL_LAPSE_DAYS:-}
      SCARF_NOTICE_DAYS: ${SCARF_NOTICE_DAYS:-}
      SCARF_WEBHOOK_URL: ${SCARF_WEBHOOK_URL:-}
      SCARF_WEBHOOK_SECRET: ${SCARF_WEBHOOK_SECRET:-}
      SCARF_DOCS: ${SCARF_DOCS:-}
      SCARF_LOG_CALLS: ${SCARF_LOG_CALLS:-}
      SCARF_DATABASE_URL: ${SCARF_DATABASE_URL:-postgresql://scarf@postgres/scarf}
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env} # outside the URL, it needs no escaping
    ports:
      - 127.0.0.1:8000:8000
    depends_on:
      first-model:
        condition: service_completed_successfully
      postgres:
        condition: service_healthy
    stop_grace_period: 30s # the service drains for up to 25

  postgres:
    <<: *lasting
    image: postgres:17.6
    environment:
      POSTGRES_USER: scarf
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - ledger:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that first sets up the database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, scarf]
      interval: 5s
      start_period: 60s

  prometheus:
    <<: *lasting
    image: prom/prometheus:v3.5.0
    volumes:
      - ./deploy/prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - metrics:/prometheus
    ports:
      - 127.0.0.1:9090:9090
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 10s
      start_period: 60s

  grafana:
    <<: *lasting
    image: grafana/grafana:12.1.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?set it in .env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports:
      - 127.0.0.1:3000:3000
    depends_on:
      prometheus:
        condition: service_healthy
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      start_period: 60s

volumes:
  models:
  ledger:
  metrics:
  grafana:
