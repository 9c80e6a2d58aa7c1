# A hub on PostgreSQL and Redis. `docker compose up` makes its secrets on first start.
# Settings go in a file named .env, beside this one: docs/operation.md lists them.
name: tracehub

x-hub: &hub
  build: .
  init: true
  restart: unless-stopped
  env_file:
    - {path: .env, required: false}
  environment:
    DATABASE_URL: postgres://tracehub@postgres:5432/tracehub
    DATABASE_PASSWORD_FILE: /secrets/database-password
    CELERY_BROKER_URL: redis://redis:6379/0
    TRACEHUB_PUBLIC_URL: ${TRACEHUB_PUBLIC_URL:-http://localhost:${TRACEHUB_PORT:-8000}}
    WEB_CONCURRENCY: ${WEB_CONCURRENCY:-2}
  volumes:
    - keys:/data
    - secrets:/secrets:ro
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-check: &check
  interval: 60s
  timeout: 30s
  start_period: 60s

# Whether the hub has lately heard from a worker of the queue that follows.
x-is-alive: &is-alive |
  import sys, httpx
  health = httpx.get("http://web:8000/healthz", headers={"Host": "localhost"}, trust_env=False).json()
  sys.exit(not health["workers"][sys.argv[1]])

services:
  secrets:
    image: postgres:17
    network_mode: none
    working_dir: /secrets
    # 10001 is the hub's user. PostgreSQL's entry point reads the file while it is still root.
    entrypoint:
      - sh
      - -ec
      - |
        [ ! -s database-password ] || exit 0
        umask 077
        od -An -N32 -tx1 /dev/urandom | tr -d ' \n' > draft
        chown 10001 draft
        mv draft database-password
    volumes:
      - secrets:/secrets

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    # Trace ids are random, so uploads stay fast only while the indexes, 0.7 kB a trace, fit the buffers.
    command: postgres -c shared_buffers=2GB -c max_wal_size=16GB -c checkpoint_timeout=15min
    environment:
      POSTGRES_USER: tracehub
      POSTGRES_PASSWORD_FILE: /secrets/database-password
    volumes:
      - database:/var/lib/postgresql/data
      - secrets:/secrets:ro
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      # Over TCP, as the server that first sets the database up listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tracehub]
      interval: 5s
      retries: 24

  redis:
    image: redis:7
    restart: unless-stopped
    # A message is only a wake-up, so Redis keeps nothing.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  migrate:
    <<: *hub
    restart: "no"
    command: tracehub manage migrate
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *hub
    command: >-
      python -m gunicorn tracehub.server.wsgi --config python:tracehub.server.gunicorn_config --bind 0.0.0.0:8000
    ports:
      - 127.0.0.1:${TRACEHUB_PORT:-8000}:8000
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s

  ingest:
    <<: *hub
    command: >-
      python -m celery --app workers.app --quiet worker --queues ingest --pool solo --without-gossip --without-mingle
    healthcheck:
      <<: *check
      test: [CMD, python, -c, *is-alive, ingest]

  estimate:
    <<: *hub
    command: >-
      python -m celery --app workers.app --quiet worker --queues estimate --pool solo --without-gossip --without-mingle
    healthcheck:
      <<: *check
      test: [CMD, python, -c, *is-alive, estimate]

  train: &train
    <<: *hub
    deploy:
      replicas: ${TRACEHUB_CPU_TRAINERS:-1}
    command: >-
      python -m celery --app workers.app --quiet worker --queues train --pool solo --without-gossip --without-mingle
    healthcheck:
      <<: *check
      test: [CMD, python, -c, *is-alive, train]

  # In .env, so that every later command knows of it: COMPOSE_PROFILES=gpu and TRACEHUB_CPU_TRAINERS=0
  train-gpu:
    <<: *train
    profiles: [gpu]
    build:
      context: .
      args:
        TORCH_INDEX: https://pypi.org/simple
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

  scheduler:
    <<: *hub
    command: python -m celery --app workers.app --quiet beat

volumes:
  database:
  keys: # the hub's keys.json, without which the database cannot be read
  secrets:
