ARG NODE_VERSION=26

FROM node:${NODE_VERSION}-bookworm-slim AS build
WORKDIR /opt/stepstream
# Dependencies come first, so that a change to the source does not install them again.
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build
# OpenTelemetry's SDK is optional for the package, but stays in the image, whose user cannot install anything.
RUN for name in api resources sdk-trace-base exporter-trace-otlp-http exporter-trace-otlp-proto; do \
      npm pkg set "dependencies.@opentelemetry/$name=*"; \
    done \
  && npm pkg delete devDependencies peerDependencies peerDependenciesMeta \
  && npm prune --omit=dev --ignore-scripts

FROM node:${NODE_VERSION}-bookworm-slim
# On this address the server starts only with auth: API_KEYS, a JWT setting, or else ALLOW_UNAUTHENTICATED=true.
ENV NODE_ENV=production HOST=0.0.0.0 PORT=3000
# Mount a config file here: beside package.json, it can import 'stepstream' and 'zod'.
WORKDIR /opt/stepstream
COPY --from=build /opt/stepstream/package.json ./
COPY --from=build /opt/stepstream/node_modules node_modules
COPY --from=build /opt/stepstream/dist dist
RUN install -d -o node -g node data
USER node
VOLUME /opt/stepstream/data
EXPOSE 3000
# `docker run --env-file` leaves any quotes in PORT.
HEALTHCHECK --interval=15s --timeout=5s --start-period=10s \
  CMD ["node", "--eval", "fetch(`http://127.0.0.1:${process.env.PORT.match(/[0-9]+/)}/health`).then(({ ok }) => process.exit(ok ? 0 : 1))"]
CMD ["node", "dist/app/cli.js"]
