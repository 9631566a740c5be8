FROM python:3.11-slim

RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md LICENSE hatch_build.py /src/
COPY kernels /src/kernels
COPY src /src/src
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src && rm -rf /src

RUN useradd --uid 1000 --create-home --home-dir /data ingle
USER 1000
ENV INGLE_HOME=/data/state HF_HOME=/data/huggingface INGLE_HOST=0.0.0.0
VOLUME /data
EXPOSE 8080

ENTRYPOINT ["ingle"]
CMD ["serve"]
