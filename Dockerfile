# Both images exist for amd64 and arm64. The runtime needs glibc, libgcc and CA roots.
ARG BUILD_IMAGE=docker.io/library/rust:1.95-bookworm
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian12:nonroot

FROM ${BUILD_IMAGE} AS build
ARG PROFILE=release
WORKDIR /src

# Dependencies alone, in a layer that lasts until the manifest or the lock file changes.
COPY Cargo.toml Cargo.lock ./
RUN mkdir src && touch src/lib.rs && cargo build --locked --profile "$PROFILE" --lib

COPY crds crds
COPY src src
# COPY keeps file times, and Cargo would take the empty library above for the newer one.
RUN touch src/lib.rs \
    && cargo install --locked --profile "$PROFILE" --path . --bin rollseq-operator --root /out

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="rollseq-operator" \
      org.opencontainers.image.description="A Kubernetes operator for GKE rollout sequences" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /out/bin/rollseq-operator /rollseq-operator
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/rollseq-operator"]
