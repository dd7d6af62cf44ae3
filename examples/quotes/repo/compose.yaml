services:
  web:
    build: web
    ports: ["18200:18200"]
    environment:
      OTEL_SERVICE_NAME: web
      PORT: "18200"
      RATES_URL: http://rates:18210
  rates:
    build: rates
    environment:
      OTEL_SERVICE_NAME: rates
      PORT: "18210"
      THREADS: ${RATES_THREADS:-4}
      DATABASE_URL: postgresql://postgres@db:18220/postgres
  db:
    image: postgres:17
    command: postgres -p 18220
    environment:
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes: ["./db:/docker-entrypoint-initdb.d"]
