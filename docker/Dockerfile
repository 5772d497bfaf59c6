# From the repository's root: docker build -f docker/Dockerfile -t crohnlab:0.4.0 .
# The pinned torch wheels bring CUDA and cuDNN, so the host needs only the NVIDIA driver and
# container toolkit. The base has the C compiler that torch.compile needs.
FROM python:3.11.13-bookworm

# GKE mounts the driver's libraries in /usr/local/nvidia. NVIDIA_VISIBLE_DEVICES is left to the
# runtime, since `all` would show a pod the GPUs that it did not ask for.
ENV PYTHONUNBUFFERED=1 \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    XDG_CACHE_HOME=/runs/.cache \
    WANDB_DATA_DIR=/runs/.wandb \
    WANDB_MODE=offline

WORKDIR /opt/crohnlab
COPY docker/requirements.lock ./
RUN pip install --no-cache-dir --require-hashes --requirement requirements.lock
COPY pyproject.toml README.md LICENSE ./
COPY crohnlab ./crohnlab
COPY experiments ./experiments
RUN pip install --no-cache-dir --no-deps --no-build-isolation . \
    && useradd --uid 10001 --no-log-init --create-home crohnlab \
    && install --directory --owner crohnlab /data /runs

USER 10001
# From here, a recipe's default folder, runs/NAME, is on the volume.
WORKDIR /
VOLUME ["/data", "/runs"]
ENTRYPOINT ["python", "-m", "crohnlab"]
CMD ["--help"]
