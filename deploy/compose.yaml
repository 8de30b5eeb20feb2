# Two nodes, PostgreSQL and nginx. It needs .env and tls/ beside it: see docs/guides/deployment.md.
name: stepstream

x-node: &node
  build: ..
  restart: unless-stopped
  # Reaps the children of MCP servers.
  init: true
  env_file: .env
  environment:
    HOST: 0.0.0.0
    PORT: 3000
    DATABASE_URL: postgres://stepstream:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/stepstream
  # More than twice SHUTDOWN_GRACE_MS. Docker's own 10 s would kill a node as it hands its runs over.
  stop_grace_period: 30s
  depends_on:
    postgres:
      condition: service_healthy

services:
  node1: *node
  node2: *node

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: stepstream
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up a new database listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=stepstream]
      interval: 2s
      retries: 30

  nginx:
    image: nginx:stable
    restart: unless-stopped
    ports:
      - 443:443
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./tls:/etc/nginx/tls:ro
    depends_on:
      node1:
        condition: service_healthy
      node2:
        condition: service_healthy

volumes:
  postgres:
