# Put POSTGRES_PASSWORD and PREFECT_PASSWORD in infra/.env (`openssl rand -hex 16` makes one), then:
#   docker compose -f infra/compose.yaml up --build
name: distmodels

x-image: &image
  image: distmodels:0.1.0
  pull_policy: never # it is built here; a public image of that name would be a stranger's
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-member: &member
  <<: *image
  restart: unless-stopped
  volumes:
    - data:/data
    - tls:/etc/distmodels/tls:ro

x-dask: &dask
  DASK_CONFIG: /etc/distmodels/dask.yaml

# Passed on only if they are set where compose runs.
x-storage: &storage
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_ENDPOINT_URL:
  AWS_DEFAULT_REGION:

x-prefect: &prefect
  PREFECT_API_URL: http://prefect-server:4200/api
  PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?Set PREFECT_PASSWORD in infra/.env}

services:
  certificates:
    <<: *image
    build:
      context: ..
      dockerfile: infra/Dockerfile
    command: [sh, /etc/distmodels/make-certificates.sh, /etc/distmodels/tls]
    volumes:
      - tls:/etc/distmodels/tls

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_DB: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in infra/.env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, prefect]
      interval: 5s
      retries: 24

  prefect-server:
    <<: *image
    restart: unless-stopped
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD}@postgres:5432/prefect
      PREFECT_SERVER_API_AUTH_STRING: admin:${PREFECT_PASSWORD}
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
      # Leases in memory are lost in a restart, and a run that was going would keep its deployment's slot for ever.
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
      PREFECT_HOME: /var/lib/prefect
    volumes:
      - prefect:/var/lib/prefect
    ports:
      - 127.0.0.1:4200:4200
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      retries: 60
    depends_on:
      postgres: { condition: service_healthy }

  dask-scheduler:
    <<: *member
    command: [dask, scheduler, --protocol, tls, --host, dask-scheduler, --port, "8786", --no-dashboard]
    environment: *dask
    depends_on:
      certificates: { condition: service_completed_successfully }

  dask-worker:
    <<: *member
    command: [dask, worker, "tls://dask-scheduler:8786", --nthreads, "1", --memory-limit, 4GB, --no-dashboard]
    environment:
      <<: [*dask, *storage]
    deploy:
      replicas: 2
    depends_on: [dask-scheduler]

  prefect-worker:
    <<: *member
    command: [prefect, worker, start, --pool, distmodels, --type, process, --install-policy, never]
    environment:
      <<: [*dask, *storage, *prefect]
    healthcheck: # it passes once the worker has created its pool, which deploying needs
      test: [CMD, prefect, work-pool, inspect, distmodels]
      interval: 10m
      start_period: 5m
      start_interval: 5s
    depends_on:
      certificates: { condition: service_completed_successfully }
      prefect-server: { condition: service_healthy }

  deploy:
    <<: *image
    command: [prefect, --no-prompt, deploy, --all, --prefect-file, /opt/distmodels/flows/prefect.yaml]
    environment:
      <<: *prefect
      DISTMODELS_CORPUS: ${DISTMODELS_CORPUS:-/data/corpus}
      DISTMODELS_OUT: ${DISTMODELS_OUT:-/data/out}
      DISTMODELS_INCOMING: ${DISTMODELS_INCOMING:-/data/incoming}
      DISTMODELS_APPLIED: ${DISTMODELS_APPLIED:-/data/applied}
      DISTMODELS_SCHEDULER: tls://dask-scheduler:8786
    depends_on:
      prefect-worker: { condition: service_healthy }

volumes:
  data:
  postgres:
  prefect:
  tls:
