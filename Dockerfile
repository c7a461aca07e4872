FROM debian:12 AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
COPY . /ratewell
RUN make -C /ratewell package

FROM debian:12-slim
RUN --mount=from=build,source=/ratewell/build,target=/build \
    apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates /build/ratewell_*.deb \
    && rm -rf /var/lib/apt/lists/*
USER 65534:65534
ENV RATEWELL_HTTP=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["ratewell"]
CMD ["serve", "--rules", "/etc/ratewell/rules.yaml"]
