# rollcheck with kustomize, Helm and a shell. The context is a folder with a release's archives for Linux:
#
#   docker buildx build --platform linux/amd64,linux/arm64 --file Dockerfile dist

# Only this stage runs anything, and on the builder's own processor, so nothing is emulated.
FROM --platform=$BUILDPLATFORM alpine:3.23 AS unpacked
WORKDIR /programs

# The same versions as the tests use. Their makers publish these checksums with each release.
ARG KUSTOMIZE=https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize/v5.8.1/kustomize_v5.8.1
ADD --checksum=sha256:029a7f0f4e1932c52a0476cf02a0fd855c0bb85694b82c338fc648dcb53a819d ${KUSTOMIZE}_linux_amd64.tar.gz kustomize-amd64.tgz
ADD --checksum=sha256:0953ea3e476f66d6ddfcd911d750f5167b9365aa9491b2326398e289fef2c142 ${KUSTOMIZE}_linux_arm64.tar.gz kustomize-arm64.tgz
ARG HELM=https://get.helm.sh/helm-v4.2.0
ADD --checksum=sha256:97dbeb971be4ac4b27e3839976d9564c0fb35c6f3b1da89dd1e292d236af4096 ${HELM}-linux-amd64.tar.gz helm-amd64.tgz
ADD --checksum=sha256:1f8de130dfbd04de64978e7b852a7a547be1404956a366608276d2520b678670 ${HELM}-linux-arm64.tar.gz helm-arm64.tgz
COPY rollcheck-x86_64-unknown-linux-musl.tar.gz rollcheck-amd64.tgz
COPY rollcheck-aarch64-unknown-linux-musl.tar.gz rollcheck-arm64.tgz

ARG TARGETARCH
RUN for program in rollcheck kustomize helm; do mkdir $program && tar -C $program -xzf "$program-$TARGETARCH.tgz" || exit; done \
 && mkdir bin && install -m 755 rollcheck/rollcheck kustomize/kustomize "helm/linux-$TARGETARCH/helm" bin/

FROM alpine:3.23
COPY --from=unpacked /programs/bin/ /usr/local/bin/
# All three are under this licence.
COPY --from=unpacked --chown=0:0 /programs/rollcheck/LICENSE /usr/share/licenses/rollcheck/LICENSE
# This is nobody. Kubernetes can tell only from a number that a user is not root. Helm keeps its caches under HOME.
USER 65534:65534
ENV HOME=/tmp
# With no entrypoint, GitLab can start its shell.
CMD ["rollcheck", "--help"]
