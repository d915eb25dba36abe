# One image for every role, so that all have the same code. From the repository's root:
#   docker build -f infra/Dockerfile -t distmodels:0.1.0 .
FROM python:3.15-slim AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/venv UV_PYTHON_DOWNLOADS=never UV_LINK_MODE=copy
WORKDIR /src
COPY pyproject.toml uv.lock README.md ./
RUN uv sync --frozen --no-default-groups --extra korean --extra s3 --no-install-project
COPY distmodels ./distmodels
RUN uv sync --frozen --no-default-groups --extra korean --extra s3 --no-editable

FROM python:3.15-slim
# New named volumes take the owner of the folder that they are mounted on.
RUN useradd --uid 10001 --create-home distmodels \
    && install -d -o distmodels -g distmodels /data /etc/distmodels/tls /var/lib/prefect
COPY --from=build /opt/venv /opt/venv
COPY flows /opt/distmodels/flows
COPY infra/dask.yaml infra/make-certificates.sh /etc/distmodels/
ENV PATH=/opt/venv/bin:$PATH \
    NUMBA_CACHE_DIR=/home/distmodels/numba \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/home/distmodels/prefect-ui \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    DO_NOT_TRACK=1
USER 10001
WORKDIR /home/distmodels
CMD ["distmodels", "--help"]
