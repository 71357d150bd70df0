# An image that stands in for apache/kafka: the same user, paths, volumes and variables. See docs/installing.md.

FROM rust:1.95-bookworm AS build
COPY . /source
RUN cargo install --locked --path /source --root /built

FROM debian:bookworm-slim
# The roots of trust for object stores and identity providers, Kerberos, and the `nc` that many health checks call.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libgssapi-krb5-2 netcat-openbsd \
    && rm -rf /var/lib/apt/lists/*
# Testcontainers starts through `sh`, and dash would drop each variable with a hyphen in its name, as in SCRAM-SHA-256.
RUN ln -sf bash /bin/sh
# Group 0 may write too, for platforms that choose the user's id themselves.
RUN useradd --uid 1000 --user-group --create-home --shell /bin/bash appuser \
    && install -d -o appuser -g root -m 775 \
        /etc/kafka /etc/kafka/secrets /var/lib/kafka /var/lib/kafka/data /mnt/shared/config
COPY --from=build /built/bin/klamm /usr/local/bin/klamm
COPY examples/docker/run /etc/kafka/docker/run

LABEL org.opencontainers.image.title="Klamm" \
    org.opencontainers.image.description="An Apache Kafka 4.4 broker and controller"
USER appuser
EXPOSE 9092
VOLUME ["/etc/kafka/secrets", "/var/lib/kafka/data", "/mnt/shared/config"]
HEALTHCHECK --interval=5s --timeout=5s --start-period=5m CMD ["klamm", "health"]
CMD ["/etc/kafka/docker/run"]
