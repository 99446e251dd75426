FROM python:3.12-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/scarf \
    && /opt/scarf/bin/pip install --no-cache-dir --constraint requirements.lock ".[postgres]"

FROM python:3.12-slim
RUN useradd --create-home --uid 10001 scarf && install -d -o scarf -g scarf /models
COPY --from=build /opt/scarf /opt/scarf
ENV PATH=/opt/scarf/bin:$PATH SCARF_STORE=/models
USER 10001
WORKDIR /home/scarf
VOLUME /models
EXPOSE 8000
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/ready', timeout=3)"]
ENTRYPOINT ["scarf"]
CMD ["serve", "--host", "0.0.0.0"]
