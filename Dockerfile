FROM rust:1.100-bookworm AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock README.md ./
COPY src src
COPY benches benches
COPY tests tests
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 10001 -g 10001 /var/lib/streameval
COPY --from=build /src/target/release/streameval /usr/local/bin/streameval
USER 10001:10001
# The default state folder lies here.
WORKDIR /var/lib/streameval
VOLUME /var/lib/streameval
ENV STREAMEVAL_LISTEN=0.0.0.0:9464
EXPOSE 9464
ENTRYPOINT ["streameval"]
CMD ["run"]
