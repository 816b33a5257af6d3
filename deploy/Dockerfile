# From the repository's root:
#   docker build -f deploy/Dockerfile -t angionode .
#   docker run -p 11112:11112 -v angionode:/var/lib/angionode angionode \
#       serve --host 0.0.0.0 --allow PACS@192.0.2.10 --to PACS@192.0.2.10:104
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS python
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3 python3-venv ca-certificates \
    && rm -rf /var/lib/apt/lists/*

FROM python AS build
COPY pyproject.toml README.md LICENSE /source/
COPY node /source/node
COPY plugins /source/plugins
COPY onnx_models /source/onnx_models
# This image is for the CPU, where the CUDA build of ONNX Runtime is dead weight.
RUN sed -i 's/"onnxruntime-gpu>/"onnxruntime>/' /source/pyproject.toml \
    && python3 -m venv /opt/angionode \
    && /opt/angionode/bin/pip install --no-cache-dir /source

FROM python
COPY --from=build /opt/angionode /opt/angionode
RUN useradd --system --home-dir /var/lib/angionode --uid 999 angionode && install -d -o angionode -m 700 /var/lib/angionode
USER angionode
WORKDIR /var/lib/angionode
ENV PATH=/opt/angionode/bin:$PATH ANGIONODE_DATA_DIR=/var/lib/angionode
VOLUME /var/lib/angionode
EXPOSE 11112
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8080/healthz', timeout=5)"]
ENTRYPOINT ["angionode"]
CMD ["serve"]
