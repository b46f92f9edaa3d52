# One image for Airflow, MLflow and every worker, since a worker must run the project's own sarship.
# PyTorch's wheels bring CUDA with them; a GPU worker needs only the host's driver.
# Triton builds the launchers of its GPU kernels with gcc.
FROM python:3.14.8-slim-bookworm

# Debian keeps only its newest security update of each, so a pinned version would stop building.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc git libarchive13 libc6-dev libexpat1 tini \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/sarship
COPY . .
RUN pip install --no-cache-dir --constraint constraints.txt ".[airflow]"

# The owner of the project's folder on the host.
ARG UID=1000
RUN useradd --no-log-init --create-home --non-unique --uid "${UID}" sarship \
    && install --directory --owner sarship /var/lib/airflow /var/lib/sarship
USER ${UID}
WORKDIR /home/sarship
ENTRYPOINT ["tini", "--"]
