# See docs/deployment.md. POSTGRES_PASSWORD must be set, for example in a .env file beside this one.
name: cachemeter

x-cachemeter: &cachemeter
  build: .
  init: true
  restart: unless-stopped
  environment:
    DATABASE_URL: postgresql://cachemeter:${POSTGRES_PASSWORD:-}@postgres/cachemeter
    REDIS_URL: redis://redis:6379/0
    CACHEMETER_SECRET_KEY: ${CACHEMETER_SECRET_KEY:-}
    CACHEMETER_PUBLIC_URL: ${CACHEMETER_PUBLIC_URL:-}
    CACHEMETER_EMAIL_URL: ${CACHEMETER_EMAIL_URL:-}
    CACHEMETER_EMAIL_FROM: ${CACHEMETER_EMAIL_FROM:-}
    CACHEMETER_ALLOW_PRIVATE_DESTINATIONS: ${CACHEMETER_ALLOW_PRIVATE_DESTINATIONS:-false}
    CACHEMETER_OIDC_ISSUER: ${CACHEMETER_OIDC_ISSUER:-}
    CACHEMETER_OIDC_CLIENT_ID: ${CACHEMETER_OIDC_CLIENT_ID:-}
    CACHEMETER_OIDC_CLIENT_SECRET: ${CACHEMETER_OIDC_CLIENT_SECRET:-}
    CACHEMETER_OIDC_DOMAINS: ${CACHEMETER_OIDC_DOMAINS:-}
    CACHEMETER_MAX_APPS: ${CACHEMETER_MAX_APPS:-}
    CACHEMETER_MAX_MODELS: ${CACHEMETER_MAX_MODELS:-}
    CACHEMETER_MAX_TAG_KEYS: ${CACHEMETER_MAX_TAG_KEYS:-}
    CACHEMETER_MAX_TAG_VALUES: ${CACHEMETER_MAX_TAG_VALUES:-}
    CACHEMETER_ALLOWED_HOSTS: ${CACHEMETER_ALLOWED_HOSTS:-web}
  volumes:
    - data:/data

# The web service migrates the database, so the others wait for it.
x-after-web: &after-web
  web:
    condition: service_healthy
  redis:
    condition: service_healthy

x-timing: &timing
  interval: 10s
  timeout: 5s
  retries: 6
  start_period: 60s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: cachemeter
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *timing
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, cachemeter]

  redis:
    image: redis:7
    restart: unless-stopped
    volumes:
      - redis:/data
    healthcheck:
      <<: *timing
      test: [CMD, redis-cli, ping]

  web:
    <<: *cachemeter
    command: [cachemeter, web, --host, 0.0.0.0, --port, "8000"]
    ports:
      - 127.0.0.1:8000:8000
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck:
      <<: *timing
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]

  worker:
    <<: *cachemeter
    command: [cachemeter, worker]
    depends_on: *after-web
    healthcheck:
      <<: *timing
      test: [CMD, cachemeter, alive, worker]

  beat:
    <<: *cachemeter
    command: [cachemeter, beat]
    depends_on: *after-web
    healthcheck:
      <<: *timing
      test: [CMD, cachemeter, alive, beat]

volumes:
  data:
  postgres:
  redis:
