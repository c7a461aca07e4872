FROM debian:12 AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
COPY . /ratewell
RUN make -C /ratewell package

FROM debian:12-slim
RUN --mount=from=build,source=/ratewell/build,target=/build \
    apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates /build/ratewell_*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 65534 -g 65534 -m 700 /var/lib/ratewell
VOLUME /var/lib/ratewell
USER 65534:65534
ENV RATEWELL_HTTP=0.0.0.0:8080 STATE_DIRECTORY=/var/lib/ratewell
EXPOSE 8080
ENTRYPOINT ["ratewell"]
CMD ["serve", "--rules", "/etc/ratewell/rules.yaml"]
