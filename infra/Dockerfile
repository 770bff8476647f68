# Two images. Build them from the checkout's root:
#   docker build -f infra/Dockerfile --target label -t pagefork-label .
#   docker build -f infra/Dockerfile --target gpu -t pagefork-gpu .
# Nodes of one cluster need the same Python and the same Ray, so both start from one base and one lock file.
FROM python:3.11-slim-bookworm AS base
ENV PATH=/opt/pagefork/bin:$PATH UV_PROJECT_ENVIRONMENT=/opt/pagefork UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled
# KubeRay's probes call wget. Without that file in its home, Ray asks cloud metadata addresses where it runs.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir uv \
    && useradd --create-home --uid 1000 pagefork && echo '{}' >/home/pagefork/ray_bootstrap_config.yaml

# Landlock confines TeX with no capability, and Docker's and containerd's default seccomp profiles allow it.
FROM base AS label
COPY infra/apt-packages.txt /tmp/
RUN apt-get update && xargs -a /tmp/apt-packages.txt apt-get install -y --no-install-recommends \
    && rm -rf /var/lib/apt/lists/*
RUN --mount=type=bind,target=/source,rw uv sync --project /source --frozen --no-dev --no-editable --extra s3
USER 1000
WORKDIR /home/pagefork

# torch's wheels bring their own CUDA libraries. Triton needs a C compiler.
FROM base AS gpu
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN apt-get update && apt-get install -y --no-install-recommends g++ libibverbs1 ibverbs-providers libnuma1 \
    && rm -rf /var/lib/apt/lists/*
RUN --mount=type=bind,target=/source,rw uv sync --project /source --frozen --no-dev --no-editable \
    --extra s3 --extra train --extra vllm
USER 1000
WORKDIR /home/pagefork
