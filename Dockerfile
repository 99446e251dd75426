FROM python:3.12-slim AS base
# LightGBM needs OpenMP, to train.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

FROM base AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/scarf \
    && /opt/scarf/bin/pip install --no-cache-dir --constraint requirements.lock ".[postgres]"
# Kernels for this processor, and slower ones that run on any. The entrypoint chooses.
ENV PATH=/opt/scarf/bin:$PATH NUMBA_CACHE_DIR=/opt/scarf/kernels
RUN python deploy/image/compile_kernels.py \
    && NUMBA_CPU_NAME=generic python deploy/image/compile_kernels.py \
    && install deploy/image/entrypoint deploy/image/processor /opt/scarf/bin \
    && processor > /opt/scarf/compiled-for

FROM base
RUN useradd --create-home --uid 10001 scarf && install -d -m 700 -o scarf -g scarf /models
COPY --from=build /opt/scarf /opt/scarf
ENV PATH=/opt/scarf/bin:$PATH SCARF_STORE=/models NUMBA_CACHE_DIR=/tmp/kernels
USER 10001
WORKDIR /home/scarf
VOLUME /models
EXPOSE 8000
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/ready', timeout=3)"]
ENTRYPOINT ["/opt/scarf/bin/entrypoint"]
CMD ["serve", "--host", "0.0.0.0"]
