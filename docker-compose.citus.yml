# See docs/citus.md. Use it with: docker compose --file docker-compose.yml --file docker-compose.citus.yml

x-node: &node
  image: citusdata/citus:13.2.0
  restart: unless-stopped
  # Logical replication lets a shard move while it is written to.
  command: [postgres, -c, shared_preload_libraries=citus, -c, wal_level=logical]
  environment:
    POSTGRES_USER: cachemeter
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    # For the nodes' connections to each other.
    PGPASSWORD: ${POSTGRES_PASSWORD:-}
  healthcheck:
    test: [CMD, pg_isready, --host, 127.0.0.1, --username, cachemeter]
    interval: 10s
    timeout: 5s
    retries: 6
    start_period: 60s

services:
  # The coordinator has a volume of its own, so the plain database stays as it is.
  postgres:
    <<: *node
    volumes:
      - coordinator:/var/lib/postgresql/data
    depends_on:
      node1:
        condition: service_healthy
      node2:
        condition: service_healthy

  node1:
    <<: *node
    volumes:
      - node1:/var/lib/postgresql/data

  node2:
    <<: *node
    volumes:
      - node2:/var/lib/postgresql/data

volumes:
  coordinator:
  node1:
  node2:
