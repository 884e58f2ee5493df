# A MONAI Application Package. docs/deploy.md says how to build and run it.
# torch's wheels bring CUDA and the host brings the driver, so the GPU image needs no other base than the CPU image.
# Debian 13 has Python 3.13, the last that the MONAI Deploy SDK runs on.
ARG BASE=docker.io/library/debian:13-slim
FROM ${BASE}

# gpu or cpu. The CPU image has no torch: its networks run in ONNX Runtime.
ARG DEVICE=gpu

RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates jq python3 python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/venv \
    && useradd --uid 1000 --user-group --home-dir /tmp holoscan

# HOME and USER serve a uid that has no account.
ENV PATH=/opt/venv/bin:$PATH \
    HOME=/tmp \
    USER=holoscan \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    HOLOSCAN_APPLICATION=/opt/holoscan/app \
    HOLOSCAN_MODEL_PATH=/opt/holoscan/models \
    HOLOSCAN_CONFIG_PATH=/var/holoscan/app.yaml \
    HOLOSCAN_INPUT_PATH=/var/holoscan/input \
    HOLOSCAN_OUTPUT_PATH=/var/holoscan/output

COPY . /usr/src/polarwall
WORKDIR /usr/src/polarwall
# Holoscan finishes its own installation when Python next starts, which has to be here, as root.
RUN case "$DEVICE" in \
        gpu) pip install --no-cache-dir -r app/requirements.txt ;; \
        cpu) pip install --no-cache-dir -c constraints.txt ".[deploy]" ;; \
        *) echo "DEVICE is $DEVICE. Use gpu or cpu." >&2; exit 2 ;; \
    esac \
    && python3 container/manifests.py app "$DEVICE" /etc/holoscan \
    && install -d -o holoscan -g holoscan "$HOLOSCAN_INPUT_PATH" "$HOLOSCAN_OUTPUT_PATH" \
    && install -m 755 container/tools /var/holoscan/tools \
    && install -m 644 app/app.yaml "$HOLOSCAN_CONFIG_PATH" \
    && mkdir /opt/holoscan \
    && cp -r app "$HOLOSCAN_APPLICATION" \
    && cp -r bundle "$HOLOSCAN_MODEL_PATH" \
    && chmod -R a+rX /opt/holoscan \
    && rm -r build

WORKDIR /var/holoscan
USER 1000:1000
ENTRYPOINT ["/var/holoscan/tools"]
