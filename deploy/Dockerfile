# From the repository's root:
#   docker build -f deploy/Dockerfile -t angionode .
#   docker build -f deploy/Dockerfile --target cuda -t angionode:cuda .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS python
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3 ca-certificates \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*

FROM python AS source
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv && python3 -m venv /opt/angionode
COPY pyproject.toml README.md LICENSE /source/
COPY node /source/node
COPY plugins /source/plugins
COPY onnx_models /source/onnx_models

FROM source AS build-cpu
# The CUDA build of ONNX Runtime would be dead weight here, and so are the libraries' own tests.
RUN sed -i 's/"onnxruntime-gpu>/"onnxruntime>/; /"onnx>/d' /source/pyproject.toml \
    && /opt/angionode/bin/pip install --no-cache-dir /source \
    && find /opt/angionode -type d -name tests -prune -exec rm -r {} +

FROM source AS build-cuda
# CUDA and cuDNN come as wheels, so the host needs only NVIDIA's driver and container toolkit.
RUN /opt/angionode/bin/pip install --no-cache-dir "/source[gpu]"

FROM python AS runtime
RUN groupadd --gid 10001 angionode \
    && useradd --no-log-init --uid 999 --gid angionode --home-dir /var/lib/angionode angionode \
    && install -d -o angionode -g angionode -m 700 /var/lib/angionode
USER 999
WORKDIR /var/lib/angionode
ENV PATH=/opt/angionode/bin:$PATH ANGIONODE_DATA_DIR=/var/lib/angionode
VOLUME /var/lib/angionode
EXPOSE 11112 8080
HEALTHCHECK --start-period=120s CMD ["angionode", "health"]
ENTRYPOINT ["angionode"]
CMD ["serve"]

FROM runtime AS cuda
COPY --from=build-cuda /opt/angionode /opt/angionode
# GKE mounts the driver under /usr/local/nvidia, and does not tell the loader.
ENV ANGIONODE_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64

FROM runtime AS cpu
COPY --from=build-cpu /opt/angionode /opt/angionode
