# Three nodes and Prometheus. From the project's root:
#
#   KAFKA_KLAMM_ADMIN_TOKEN=choose-one docker compose -f examples/docker/compose.yaml up --build
#
# Clients on this machine use localhost:9092, and those in this network klamm1:19092. The consoles are on
# localhost:9404 to 9406, and ask for the token. Prometheus is on localhost:9090.
name: klamm

x-node: &node
  build: ../..
  restart: unless-stopped
  stop_grace_period: 1m

x-settings: &settings
  CLUSTER_ID: klamm-compose
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@klamm1:19093,2@klamm2:19093,3@klamm3:19093
  KAFKA_LISTENERS: HOST://:9092,NETWORK://:19092,CONTROLLER://:19093
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,NETWORK:PLAINTEXT,CONTROLLER:PLAINTEXT
  KAFKA_INTER_BROKER_LISTENER_NAME: NETWORK
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_LOG_DIRS: /var/lib/kafka/data
  KAFKA_DEFAULT_REPLICATION_FACTOR: 3
  KAFKA_MIN_INSYNC_REPLICAS: 2
  KAFKA_KLAMM_ADMIN_LISTENER: 0.0.0.0:9404
  # Taken from your shell. Without it the cluster runs, and the consoles stay shut.
  KAFKA_KLAMM_ADMIN_TOKEN:

services:
  klamm1:
    <<: *node
    hostname: klamm1
    environment:
      <<: *settings
      KAFKA_NODE_ID: 1
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,NETWORK://klamm1:19092
    ports: ["127.0.0.1:9092:9092", "127.0.0.1:9404:9404"]
    volumes: ["data1:/var/lib/kafka/data"]

  klamm2:
    <<: *node
    hostname: klamm2
    environment:
      <<: *settings
      KAFKA_NODE_ID: 2
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9093,NETWORK://klamm2:19092
    ports: ["127.0.0.1:9093:9092", "127.0.0.1:9405:9404"]
    volumes: ["data2:/var/lib/kafka/data"]

  klamm3:
    <<: *node
    hostname: klamm3
    environment:
      <<: *settings
      KAFKA_NODE_ID: 3
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9094,NETWORK://klamm3:19092
    ports: ["127.0.0.1:9094:9092", "127.0.0.1:9406:9404"]
    volumes: ["data3:/var/lib/kafka/data"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ../monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - metrics:/prometheus

volumes:
  data1:
  data2:
  data3:
  metrics:
