FROM python:3.12-slim
WORKDIR /app
COPY requirements.txt .
RUN pip install --requirement requirements.txt
COPY . .
CMD opentelemetry-instrument gunicorn --bind ${HOST:-0.0.0.0}:$PORT \
    --threads $THREADS app:app
