FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml requirements.lock README.md ./
COPY fitserve fitserve
COPY migrations migrations
COPY models models
COPY service service
RUN python -m venv /opt/fitserve \
    && /opt/fitserve/bin/pip install --no-cache-dir --constraint requirements.lock ".[cluster,onnx,postgres]"

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --no-create-home fitserve \
    && install --directory --owner fitserve --mode 700 /data
COPY --from=build /opt/fitserve /opt/fitserve
ENV PATH=/opt/fitserve/bin:$PATH \
    FITSERVE_HOME=/data \
    FITSERVE_HOST=0.0.0.0 \
    FITSERVE_PORT=8000
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s CMD ["python", "-c", \
    "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['FITSERVE_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["fitserve"]
CMD ["serve"]
