FROM python:3.11-slim AS build
RUN python -m venv /opt/riata
WORKDIR /src
COPY . .
RUN /opt/riata/bin/pip install --no-cache-dir --constraint requirements.lock '.[postgresql,dask]'

# From outside the sources, so that the kernels are cached for the installed copy.
WORKDIR /opt
RUN NUMBA_CACHE_DIR=/opt/kernels /opt/riata/bin/python -c 'from solvers import warm_up; warm_up()'
RUN chmod -R a+rX /opt/kernels

FROM python:3.11-slim
# Fonts for PNG plots, in scripts such as Chinese, Thai and Devanagari.
RUN apt-get update && apt-get install -y --no-install-recommends fonts-noto-core fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --no-create-home --home-dir /tmp riata && install -d -m 700 -o riata /data
COPY --from=build /opt/riata /opt/riata
COPY --from=build /opt/kernels /opt/kernels

# Unless it is given keys, the service makes an admin key on first start and keeps it in the volume.
ENV PATH=/opt/riata/bin:$PATH \
    NUMBA_CACHE_DIR=/opt/kernels \
    RIATA_HOST=0.0.0.0 \
    RIATA_DATA_DIR=/data \
    RIATA_ADMIN_KEY_FILE=/data/admin.key
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s \
    CMD ["python", "-Ic", "import os, urllib.request as web; port = os.environ.get('RIATA_PORT', ''); web.build_opener(web.ProxyHandler({})).open(f\"http://127.0.0.1:{port if port.isdigit() else 8000}/health\")"]
CMD ["riata", "serve"]
