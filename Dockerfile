# Any Debian 12 image will do. Only the operator and the libraries it loads are taken from it.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
COPY scripts/lib.sh scripts/install-build-deps.sh /source/scripts/
RUN /source/scripts/install-build-deps.sh
COPY . /source
RUN cmake -S /source -B /build -G Ninja -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF --log-level=WARNING \
 && cmake --build /build --target trimtab-operator --parallel "$(nproc)" \
 && /source/scripts/image-root.sh /build/bin/trimtab-operator /image

FROM scratch
COPY --from=build /image /
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/bin/trimtab-operator"]
