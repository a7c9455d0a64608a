# Airflow with quadflow, for docker-compose.yaml. The project is mounted at /project.
FROM python:3.11-slim-bookworm

# Following a repository takes git 2.31 or later, and this Debian has 2.39.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl git openssh-client \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml requirements.txt README.md LICENSE /opt/quadflow/
COPY src /opt/quadflow/src
RUN pip install --no-cache-dir --constraint /opt/quadflow/requirements.txt "/opt/quadflow[cluster]" oxigraph
COPY deploy/prepare-bucket /usr/local/bin/

# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --create-home airflow \
    && mkdir -p /project/out /data /home/airflow/airflow/logs \
    && chown -R airflow /project/out /data /home/airflow
USER airflow
ENV AIRFLOW_HOME=/home/airflow/airflow
WORKDIR /project
