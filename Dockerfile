FROM python:3.11-slim

# LightGBM needs the OpenMP runtime.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*

# For CUDA, pass https://pypi.org/simple: its Linux build of torch brings the CUDA libraries along.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
WORKDIR /source
COPY requirements.lock .
RUN pip install --no-cache-dir --no-deps --index-url "$TORCH_INDEX" -c requirements.lock torch
COPY . .
RUN pip install --no-cache-dir -c requirements.lock ".[server]"

RUN useradd --uid 10001 --create-home tracehub && install -d -o tracehub -g tracehub -m 700 /data
USER 10001
WORKDIR /home/tracehub
ENV TRACEHUB_DATA_DIR=/data PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 8000

# Alone, the image is an embedded hub. docker-compose.yml runs each process in a container of its own.
CMD ["tracehub", "serve", "--host", "0.0.0.0"]
