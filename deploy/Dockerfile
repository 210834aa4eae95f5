# From the repository's root: docker build --file deploy/Dockerfile --tag peermf .
FROM python:3.11-slim AS build
COPY . /source
# No service draws a plot or installs a package.
RUN python -m venv /opt/peermf \
    && /opt/peermf/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && /opt/peermf/bin/pip uninstall --yes matplotlib contourpy fonttools kiwisolver pillow setuptools pip \
    && find /opt/peermf -type d -name tests -prune -exec rm -r {} +

FROM python:3.11-slim
# The base image ships no bytecode, and a read-only container would compile it again at each start.
# A new volume takes its owner from the folder on which it is mounted.
RUN python -m compileall -q -x '/(test|tests|lib2to3|idlelib|site-packages)/' /usr/local/lib/python3.11 \
    && useradd --uid 10001 --no-create-home --home-dir /state peermf \
    && install --directory --owner=10001 --group=10001 --mode=700 /state /ticket /bootstrap
COPY --from=build /opt/peermf /opt/peermf
ENV PATH=/opt/peermf/bin:$PATH \
    PEERMF_STATE=/state \
    PEERMF_HEALTH_HOST=0.0.0.0 \
    PEERMF_HEALTH_PORT=7442 \
    NUMBA_CACHE_DIR=/state/compiled
USER 10001:10001
EXPOSE 7440 7441 7442 7443
HEALTHCHECK --interval=30s --timeout=10s --start-period=5m \
    CMD ["python", "-ISc", "import os, socket; s = socket.create_connection(('127.0.0.1', os.environ['PEERMF_HEALTH_PORT'])); s.sendall(b'GET /healthz HTTP/1.0\\r\\n\\r\\n'); raise SystemExit(b' 200 ' not in s.makefile('rb').readline())"]
ENTRYPOINT ["peermf"]
CMD ["--help"]
