# Airflow on the CeleryExecutor, with S3 storage and a triple store. See docs/deployment.md.
# `make .env` writes the secrets. `make test-cluster` takes its settings, commands and health checks from this file.

x-checked: &checked
  interval: 20s
  timeout: 60s
  retries: 6
  start_period: 60s

x-environment: &environment
  AIRFLOW__CORE__EXECUTOR: CeleryExecutor
  AIRFLOW__CORE__LOAD_EXAMPLES: "False"
  AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "False"
  AIRFLOW__CORE__DAGS_FOLDER: /project/dags
  AIRFLOW__CORE__PLUGINS_FOLDER: /project/plugins
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
  AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run make .env}
  AIRFLOW__API__SECRET_KEY: ${API_SECRET:?run make .env}
  AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run make .env}
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${POSTGRES_PASSWORD:?run make .env}@postgres:5432/airflow
  AIRFLOW__CELERY__RESULT_BACKEND: db+postgresql+psycopg://airflow:${POSTGRES_PASSWORD}@postgres:5432/airflow
  AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?run make .env}@redis:6379/0
  # A step uses every core by itself, so a few at a time keep a machine busy.
  AIRFLOW__CELERY__WORKER_CONCURRENCY: ${WORKER_TASKS:-2}
  AIRFLOW_CONN_STORAGE: >-
    {"conn_type": "aws", "login": "quadflow", "password": "${S3_SECRET:?run make .env}",
    "extra": {"endpoint_url": "http://s3:8333", "region_name": "us-east-1"}}
  AIRFLOW_CONN_TRIPLE_STORE: >-
    {"conn_type": "triple_store", "host": "http://triple-store:7878", "extra": {"product": "oxigraph"}}
  QUADFLOW_PROJECT: /project
  QUADFLOW_STORAGE: s3://quadflow/storage
  QUADFLOW_STORAGE_CONNECTION: storage

x-airflow: &airflow
  build: .
  init: true
  restart: unless-stopped
  environment: *environment
  volumes:
    - ${PROJECT_FOLDER:-.}/dags:/project/dags:ro
    - ${PROJECT_FOLDER:-.}/plugins:/project/plugins:ro
    - ${PROJECT_FOLDER:-.}/include:/project/include:ro
    - published:/project/out
    - logs:/home/airflow/airflow/logs
  depends_on:
    migrate: {condition: service_completed_successfully}
    bucket: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

services:
  api-server:
    <<: *airflow
    command:
      - sh
      - -c
      - >-
        printf '{"admin": "%s"}' "$$ADMIN_PASSWORD" > "$$AIRFLOW_HOME/simple_auth_manager_passwords.json.generated"
        && exec airflow api-server
    environment:
      <<: *environment
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?run make .env}
    ports: ["127.0.0.1:${PORT:-8080}:8080"]
    healthcheck:
      <<: *checked
      test: curl --fail --silent http://api-server:8080/api/v2/monitor/health

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]
    healthcheck:
      <<: *checked
      test: airflow jobs check --job-type SchedulerJob --local

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    healthcheck:
      <<: *checked
      test: airflow jobs check --job-type DagProcessorJob --local

  triggerer:
    <<: *airflow
    command: [airflow, triggerer, --skip-serve-logs]
    healthcheck:
      <<: *checked
      test: airflow jobs check --job-type TriggererJob --local

  worker:
    <<: *airflow
    command: [airflow, celery, worker, --skip-serve-logs, --pid, /dev/shm/worker.pid]
    deploy: {replicas: 2}
    stop_grace_period: 5m
    healthcheck:
      <<: *checked
      test: celery --app airflow.providers.celery.executors.celery_executor.app inspect ping -t 20 -d "celery@$$HOSTNAME"

  migrate:
    <<: *airflow
    command: [airflow, db, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  bucket:
    build: .
    command: [prepare-bucket, "http://s3:8333/quadflow"]
    environment: &s3-keys
      AWS_ACCESS_KEY_ID: quadflow
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET}
    depends_on:
      s3: {condition: service_healthy}

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *checked
      test: pg_isready --host 127.0.0.1 --username airflow

  redis:
    image: redis:7.2
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["redis:/data"]
    healthcheck:
      <<: *checked
      test: redis-cli ping | grep PONG

  s3:
    image: chrislusf/seaweedfs:4.48
    restart: unless-stopped
    command: [server, -dir=/data, -s3, -ip.bind=0.0.0.0, -volume.max=0, -master.volumeSizeLimitMB=1024]
    environment: *s3-keys
    volumes: ["s3:/data"]
    healthcheck:
      <<: *checked
      test: wget -q -O /dev/null http://127.0.0.1:8333/healthz

  # Oxigraph has no login and takes updates from anyone, so it gets no port on the host.
  triple-store:
    build: .
    init: true
    restart: unless-stopped
    command: [oxigraph, serve, --location, /data, --bind, "triple-store:7878"]
    volumes: ["triple-store:/data"]
    healthcheck:
      <<: *checked
      test: curl --fail --silent "http://triple-store:7878/query?query=ASK%7B%7D"

volumes:
  logs:
  postgres:
  published:
  redis:
  s3:
  triple-store:
