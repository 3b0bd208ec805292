# A team's server: see docs/teams.md. Its ports are on loopback, for a TLS proxy or a tunnel.
x-ctxwatch: &ctxwatch
  build: .
  restart: unless-stopped
  environment:
    CTXWATCH_DATABASE_URL: postgresql://ctxwatch:${POSTGRES_PASSWORD:?set it, to letters and digits}@postgres/ctxwatch
    CTXWATCH_REDIS_URL: ${CTXWATCH_REDIS_URL:-}
    CTXWATCH_TOKEN: ${CTXWATCH_TOKEN:?set it, to at least 16 letters and digits}
    CTXWATCH_PUBLIC_HOST: ${CTXWATCH_PUBLIC_HOST:-}
    CTXWATCH_WEBHOOK_URL: ${CTXWATCH_WEBHOOK_URL:-}
    CTXWATCH_WEBHOOK_SECRET: ${CTXWATCH_WEBHOOK_SECRET:-}
    CTXWATCH_NOTIFY_URLS: ${CTXWATCH_NOTIFY_URLS:-}
  depends_on:
    postgres:
      condition: service_healthy

services:
  server:
    <<: *ctxwatch
    ports: ["127.0.0.1:19532:19532"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:19532/healthz')"]
      interval: 15s

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: ctxwatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ctxwatch]
      interval: 3s
      retries: 20

  # With `--profile queue` and CTXWATCH_REDIS_URL=redis://redis, workers deliver the alerts.
  worker:
    <<: *ctxwatch
    profiles: [queue]
    command: [worker]

  redis:
    image: redis:7
    profiles: [queue]
    restart: unless-stopped

volumes:
  postgres:
