# From the top of a clone: docker build -f deploy/Dockerfile -t chatkeep .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY constraints.txt pyproject.toml LICENSE README.md ./
COPY channels channels
COPY gateway gateway
COPY sessionstore sessionstore
RUN --mount=type=cache,target=/root/.cache/pip \
    python -m venv /opt/chatkeep \
    && /opt/chatkeep/bin/pip install -c constraints.txt ".[matrix,openai]"

FROM python:3.11-slim-bookworm
# A new volume takes its owner and mode from these folders.
RUN useradd --uid 10001 --user-group --home-dir /data --shell /usr/sbin/nologin chatkeep \
    && install -d -o chatkeep -g chatkeep -m 700 /data /models
COPY --from=build /opt/chatkeep /opt/chatkeep
ENV PATH=/opt/chatkeep/bin:$PATH \
    CHATKEEP_HOME=/data \
    CHATKEEP_HOST=0.0.0.0 \
    CHATKEEP_PORT=8780 \
    HF_HOME=/models
USER 10001:10001
WORKDIR /data
VOLUME ["/data", "/models"]
EXPOSE 8780 8781
# The first start downloads the embedding model.
HEALTHCHECK --interval=30s --timeout=10s --start-period=2m \
    CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['CHATKEEP_PORT'])); c.request('GET', '/readyz'); r = c.getresponse(); print(r.read().decode()); sys.exit(r.status != 200)"]
ENTRYPOINT ["chatkeep"]
CMD ["serve"]
