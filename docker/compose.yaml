# Airflow on Celery, with PostgreSQL, Redis, MLflow and S3. See docs/operate.md.
# `make test-services` starts these same commands and settings as plain processes.
name: sarship

x-s3: &s3
  AWS_ACCESS_KEY_ID: ${S3_KEY:?run docker/make_env.py}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?}
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"
  AWS_ENDPOINT_URL: http://s3:8333

x-environment: &environment
  <<: *s3
  AIRFLOW_HOME: /var/lib/airflow
  AIRFLOW__API__BASE_URL: http://127.0.0.1:8080
  AIRFLOW__API__SECRET_KEY: ${API_SECRET:?}
  AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?}
  AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?}@redis:6379/0
  AIRFLOW__CELERY__RESULT_BACKEND: db+postgresql+psycopg://airflow:${POSTGRES_PASSWORD:?}@postgres:5432/airflow
  AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false"
  AIRFLOW__CORE__DAGS_FOLDER: /opt/sarship/dags
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
  AIRFLOW__CORE__EXECUTOR: CeleryExecutor
  AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?}
  AIRFLOW__CORE__LOAD_EXAMPLES: "false"
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${POSTGRES_PASSWORD}@postgres:5432/airflow
  AIRFLOW__LOGGING__DELETE_LOCAL_LOGS: "true"
  AIRFLOW__LOGGING__REMOTE_BASE_LOG_FOLDER: s3://sarship/logs
  AIRFLOW__LOGGING__REMOTE_LOG_CONN_ID: logs
  AIRFLOW__LOGGING__REMOTE_LOGGING: "true"
  AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT: ${LOST_TASK_SECONDS:-300}
  # Training may wait this long for a worker that is busy with another model.
  AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT: "86400"
  AIRFLOW_CONN_LOGS: aws://
  MLFLOW_DISABLE_TELEMETRY: "true"
  MLFLOW_HTTP_REQUEST_MAX_RETRIES: "2"
  MLFLOW_TRACKING_URI: http://mlflow:5000
  SARSHIP_INBOX: ${SARSHIP_INBOX:-s3://sarship/inbox}
  SARSHIP_INTAKE_CRON: ${SARSHIP_INTAKE_CRON-*/15 * * * *}
  SARSHIP_MLFLOW_URL: ${SARSHIP_MLFLOW_URL:-http://127.0.0.1:5000}
  SARSHIP_NIGHTLY_CRON: ${SARSHIP_NIGHTLY_CRON-0 2 * * *}
  SARSHIP_PROJECT: /project
  SARSHIP_REMOTE: s3://sarship
  SARSHIP_REPORTS_URL: ${SARSHIP_REPORTS_URL:-}
  SARSHIP_RESULTS: ${SARSHIP_RESULTS:-s3://sarship/results}
  SARSHIP_RETRY_SECONDS: ${SARSHIP_RETRY_SECONDS:-120}
  SARSHIP_WEBHOOK_URL: ${SARSHIP_WEBHOOK_URL:-}
  SARSHIP_WORKDIR: /var/lib/sarship

# The project's worker searches the catalogue, and the fetch workers download.
x-providers: &providers
  PC_SDK_SUBSCRIPTION_KEY: ${PC_SDK_SUBSCRIPTION_KEY:-}
  SARSHIP_AIS_KEY: ${SARSHIP_AIS_KEY:-}
  SARSHIP_CATALOGUE_TOKEN: ${SARSHIP_CATALOGUE_TOKEN:-}
  SARSHIP_SCENES_ACCESS_KEY_ID: ${SARSHIP_SCENES_ACCESS_KEY_ID:-}
  SARSHIP_SCENES_ENDPOINT_URL: ${SARSHIP_SCENES_ENDPOINT_URL:-}
  SARSHIP_SCENES_SECRET_ACCESS_KEY: ${SARSHIP_SCENES_SECRET_ACCESS_KEY:-}

x-service: &service
  restart: unless-stopped
  logging:
    options: {max-size: 10m, max-file: "3"}

x-health: &health
  interval: 30s
  timeout: 30s
  retries: 5
  start_period: 90s

x-sarship: &sarship
  <<: *service
  image: sarship:0.2.0
  pull_policy: never
  environment: *environment
  depends_on:
    setup: {condition: service_completed_successfully}

x-worker: &worker
  <<: *sarship
  healthcheck:
    <<: *health
    test: ["CMD-SHELL", "celery --app airflow.providers.celery.executors.celery_executor.app inspect ping --destination celery@$$HOSTNAME"]

services:
  postgres:
    <<: *service
    image: postgres:18.6
    user: postgres
    command: [postgres, -c, listen_addresses=0.0.0.0, -c, port=5432]
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    ports: ["127.0.0.1:5432:5432"]
    volumes:
      - postgres:/var/lib/postgresql
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, airflow]

  redis:
    <<: *service
    image: redis:8.8.0
    user: redis
    command: [redis-server, --bind, 0.0.0.0, --port, "6379", --requirepass, "${REDIS_PASSWORD}", --save, ""]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    ports: ["127.0.0.1:6379:6379"]
    healthcheck:
      <<: *health
      test: [CMD, redis-cli, -p, "6379", ping]

  s3:
    <<: *service
    image: chrislusf/seaweedfs:4.18
    user: seaweed
    entrypoint: []
    # Only the S3 gateway asks for keys, so all else stays inside the container.
    command:
      - weed
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.port=9333
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.port=9340
      - -volume.max=0
      - -filer.port=8888
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
    environment: *s3
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]
    healthcheck:
      <<: *health
      test: [CMD, wget, --quiet, --output-document=-, "http://127.0.0.1:8333/healthz"]

  setup:
    <<: *sarship
    # Only here. Services that each built the one tag would collide.
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args: {UID: "${PROJECT_UID:?}"}
    restart: "no"
    command: [sh, -c, airflow db migrate && sarship service setup]
    environment:
      <<: *environment
      AIRFLOW_ADMIN_PASSWORD: ${AIRFLOW_ADMIN_PASSWORD:?}
    volumes: ["airflow:/var/lib/airflow"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
      s3: {condition: service_healthy}

  mlflow:
    <<: *sarship
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=1
      - --allowed-hosts=mlflow:5000,127.0.0.1:5000,localhost:5000
      - --artifacts-destination=s3://sarship/mlflow
    environment:
      <<: *s3
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg://airflow:${POSTGRES_PASSWORD}@postgres:5432/mlflow
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_MODEL_CATALOG_URI: ""
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"]

  api-server:
    <<: *sarship
    command: [airflow, api-server, --host=0.0.0.0, --port=8080]
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["airflow:/var/lib/airflow"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/api/v2/version')"]

  scheduler:
    <<: *sarship
    command: [airflow, scheduler, --skip-serve-logs]
    # A task fails if the API does not answer it.
    depends_on:
      api-server: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]

  dag-processor:
    <<: *sarship
    command: [airflow, dag-processor]
    volumes: ["${PROJECT:?}:/project:ro"]
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]

  # Runs every task but training and downloading, in the project's folder.
  project-worker:
    <<: *worker
    command: [airflow, celery, worker, --queues=default, --concurrency=3, --skip-serve-logs]
    environment:
      <<: [*environment, *providers]
    volumes: ["${PROJECT}:/project"]

  # Downloads and searches scenes. For more of them: docker compose up --scale fetch-worker=4
  fetch-worker:
    <<: *worker
    command: [airflow, celery, worker, --queues=fetch, --concurrency=2, --skip-serve-logs]
    environment:
      <<: [*environment, *providers]

  # The two kinds of training worker serve one queue. Start one kind.
  cpu-worker:
    <<: *worker
    profiles: [cpu]
    command: [airflow, celery, worker, --queues=gpu, --concurrency=1, --skip-serve-logs]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    command: [sh, -c, sarship service require-gpu && exec airflow celery worker --queues=gpu --concurrency=1 --skip-serve-logs]
    shm_size: 2gb
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

volumes:
  airflow:
  postgres:
  s3:
