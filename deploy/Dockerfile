# From the repository's root: docker build --file deploy/Dockerfile --tag peermf .
FROM python:3.11-slim AS common
COPY . /source
ENV PIP_PYTHON=/opt/peermf/bin/python PIP_CONSTRAINT=/source/constraints.txt PIP_NO_CACHE_DIR=1
RUN python -m venv --without-pip /opt/peermf \
    && pip install --no-deps /source \
    && /opt/peermf/bin/python -Pm peermf.cli.libraries > /source/wanted.txt \
    && pip install --requirement /source/wanted.txt \
    && find /opt/peermf -type d -name tests -prune -exec rm -r {} +

# The large libraries get a layer of their own, so that images for different uses share the rest.
FROM common AS large
# cli/libraries.py lists the choices. By default an agent can join any swarm and import any file.
ARG USES="direct epsilon files grid"
RUN mkdir /large \
    && /opt/peermf/bin/python -Pm peermf.cli.libraries $USES > /source/wanted.txt \
    && pip install --prefix /large --requirement /source/wanted.txt \
    && find /large -type d -name tests -prune -exec rm -r {} +

FROM python:3.11-slim
# The base image ships no bytecode, and a read-only container would compile it again at each start.
# A new volume takes its owner from the folder on which it is mounted.
RUN python -m compileall -q -x '/(test|tests|lib2to3|idlelib|site-packages)/' /usr/local/lib/python3.11 \
    && useradd --uid 10001 --no-create-home --home-dir /state peermf \
    && install --directory --owner=10001 --group=10001 --mode=700 /state /ticket /bootstrap
COPY --from=common /opt/peermf /opt/peermf
COPY --from=large /large /opt/peermf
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
