FROM python:3.13-slim-trixie AS build
RUN pip install --no-cache-dir 'uv>=0.9,<1'
WORKDIR /source
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/cachemeter uv sync --frozen --no-dev --no-editable --compile-bytecode

FROM python:3.13-slim-trixie
# For backups. Unlike the bundled programs, these can use TLS.
RUN apt-get update && apt-get install --yes --no-install-recommends postgresql-client && rm -rf /var/lib/apt/lists/*
RUN useradd --system --uid 10001 cachemeter && install -d -o cachemeter /data
COPY --from=build /opt/cachemeter /opt/cachemeter
ENV PATH="/opt/cachemeter/bin:$PATH" CACHEMETER_DATA_DIR=/data MALLOC_ARENA_MAX=1
USER cachemeter
WORKDIR /data
EXPOSE 8000
CMD ["cachemeter", "web", "--host", "0.0.0.0"]
