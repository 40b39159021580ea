# One container:    docker compose up
# Several replicas: make .env && docker compose --profile cluster up api
name: riata

x-riata: &riata
  build: .
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 60s

x-keys: &keys
  RIATA_ADMIN_KEYS: ${RIATA_ADMIN_KEYS:-}
  RIATA_TRAIN_KEYS: ${RIATA_TRAIN_KEYS:-}
  RIATA_PREDICT_KEYS: ${RIATA_PREDICT_KEYS:-}

x-bucket: &bucket
  AWS_ACCESS_KEY_ID: riata
  AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:-}
  AWS_ENDPOINT: http://s3:8333
  AWS_REGION: us-east-1
  AWS_ALLOW_HTTP: "true"

x-replica: &replica
  <<: [*keys, *bucket]
  RIATA_ADMIN_KEY_FILE: ""  # each replica would make its own, so they need listed keys
  RIATA_DATABASE_URL: postgresql://riata:${POSTGRES_PASSWORD:-}@postgres/riata
  RIATA_ARTEFACTS_URL: s3://riata/artefacts
  RIATA_DASK_SCHEDULER: tcp://dask-scheduler:8786

services:
  riata:
    <<: *riata
    environment: *keys
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["data:/data"]

  # One service a port: replicas of a service that publishes a range race for its first port.
  api: &api
    <<: *riata
    profiles: [cluster]
    environment:
      <<: *replica
      RIATA_JOB_WORKERS: 0
    ports: ["127.0.0.1:8001:8000"]
    networks: [default, private]
    depends_on:
      api2: {condition: service_started}
      worker: {condition: service_healthy}

  api2:
    <<: *api
    ports: ["127.0.0.1:8002:8000"]
    depends_on:
      worker: {condition: service_healthy}

  worker:
    <<: *riata
    profiles: [cluster]
    environment: *replica
    networks: [private]
    deploy: {replicas: 2}
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_healthy}
      dask-worker: {condition: service_started}

  postgres:
    image: postgres:15
    profiles: [cluster]
    restart: unless-stopped
    environment:
      POSTGRES_USER: riata
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}  # it refuses to start with an empty one
    networks: [private]
    volumes: ["catalogue:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=riata]
      interval: 5s
      start_period: 60s

  s3:
    image: chrislusf/seaweedfs:4.18
    profiles: [cluster]
    restart: unless-stopped
    # The master, volume and filer ports ask for no credentials, so they stay on loopback.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.volumeSizeLimitMB=1024
      -volume.max=0 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment: *bucket
    networks: [private]
    volumes: ["artefacts:/data"]
    healthcheck:  # also makes the bucket
      test: [CMD-SHELL, "printf 's3.bucket.create -name riata\\ns3.bucket.list\\n' | weed shell -master=127.0.0.1:9333 | grep -q 'riata.*size:'"]
      interval: 10s
      start_period: 60s

  # Dask runs the code of whoever reaches it, so it has no published port.
  dask-scheduler:
    <<: *riata
    profiles: [cluster]
    command: dask scheduler --no-dashboard
    networks: [private]
    healthcheck: {disable: true}

  dask-worker:
    <<: *riata
    profiles: [cluster]
    command: dask worker tcp://dask-scheduler:8786 --no-dashboard --local-directory /data
    environment:
      <<: *bucket
      NUMBA_CACHE_DIR: /data/kernels
    networks: [private]
    deploy: {replicas: 2}
    healthcheck: {disable: true}
    depends_on: [dask-scheduler]

networks:
  private: {internal: true}

volumes:
  data:
  catalogue:
  artefacts:
