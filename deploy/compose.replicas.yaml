# Two replicas on PostgreSQL and Redis. From the top of a clone, where .env is:
#   docker compose --env-file .env -f deploy/compose.replicas.yaml up -d --build
name: chatkeep-replicas

# Each replica is a service of its own, so it keeps its port and can be restarted alone.
x-replica: &replica
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  env_file: ../.env
  environment:
    CHATKEEP_HOME: /tmp/chatkeep
    CHATKEEP_HOST: 0.0.0.0
    CHATKEEP_PORT: "8780"
    CHATKEEP_DATABASE_URL: postgresql://chatkeep:${POSTGRES_PASSWORD}@postgres/chatkeep
    CHATKEEP_KEYS_URL: postgresql://chatkeep:${POSTGRES_PASSWORD}@postgres/chatkeep_keys
    CHATKEEP_REDIS_URL: redis://redis:6379/0
    CHATKEEP_MASTER_KEY: ${CHATKEEP_MASTER_KEY:?put the output of `openssl rand -hex 32` in .env}
    CHATKEEP_ADMIN_TOKEN: ${CHATKEEP_ADMIN_TOKEN:?put the output of `openssl rand -hex 32` in .env}
  volumes:
    - models:/models
  networks: [default, storage]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}
  restart: unless-stopped
  stop_grace_period: 30s
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  chatkeep-1:
    <<: *replica
    ports: ["127.0.0.1:8780:8780"]

  chatkeep-2:
    <<: *replica
    ports: ["127.0.0.1:8790:8780"]

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: chatkeep
      POSTGRES_DB: chatkeep
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put the output of `openssl rand -hex 32` in .env}
    configs:
      - source: key-database
        target: /docker-entrypoint-initdb.d/keys.sql
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [storage]
    # Over TCP, because the server that runs the first set-up listens only on a socket.
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=chatkeep]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  # It holds nothing that cannot be lost, so it saves nothing.
  redis:
    image: redis:7
    command: [redis-server, --save, ""]
    networks: [storage]
    restart: unless-stopped

configs:
  # A database of their own, so that a dump of the data holds no key.
  key-database:
    content: CREATE DATABASE chatkeep_keys;

networks:
  storage:
    internal: true

volumes:
  models:
  postgres:
