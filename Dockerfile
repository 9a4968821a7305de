# docker-compose.yml builds the stages `server`, `balancer` and `lab`.

# Every other stage copies from this one. A checkout made on Windows has CRLF line endings, which
# break make and sh. One made under umask 077 has files that only root could read in an image.
FROM debian:12-slim AS checkout
WORKDIR /checkout
COPY . .
RUN grep -rlIZ "$(printf '\r')" . | xargs -0r sed -i 's/\r$//' && chmod -R a+rX .

FROM debian:12-slim AS build
WORKDIR /src
COPY --from=checkout /checkout/packaging/install-packages packaging/
RUN sh packaging/install-packages build
COPY --from=checkout /checkout/Makefile ./
COPY --from=checkout /checkout/config config
COPY --from=checkout /checkout/src src
RUN make -j"$(nproc)"

FROM haproxy:2.6-alpine AS balancer
COPY --from=checkout /checkout/config/haproxy.cfg /usr/local/etc/haproxy/

# The check matrix.
FROM debian:12-slim AS lab
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3 postgresql-client \
    && rm -rf /var/lib/apt/lists/*
COPY --from=checkout /checkout/lab/async_checks.py /usr/local/share/spillway/
COPY --from=checkout /checkout/lab/spillway_lab /usr/local/share/spillway/spillway_lab
USER 65534:65534
ENTRYPOINT ["python3", "/usr/local/share/spillway/async_checks.py"]

# curl is for the health check.
FROM debian:12-slim AS server
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates curl libcurl4 libjansson4 libmicrohttpd12 libpq5 libyaml-0-2 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /src/build/prod/spillway /usr/local/bin/
COPY --from=checkout /checkout/config/dev.yml /checkout/config/prod.yml /etc/spillway/
USER 65534:65534
EXPOSE 9000
HEALTHCHECK --interval=2s --timeout=2s --start-period=5s \
    CMD ["curl", "-fsS", "-o", "/dev/null", "http://127.0.0.1:9000/readyz"]
ENTRYPOINT ["/usr/local/bin/spillway", "serve", "--listen", "0.0.0.0:9000"]
CMD ["--config", "/etc/spillway/prod.yml"]
