# The GPU tests and the study, with pinned versions. The host needs a driver for CUDA 13.
#
#   docker build --file tools/gpu/Dockerfile --tag remflow-gpu .
#   docker run --rm --gpus all --volume "$PWD/benchmark-results:/remflow/benchmark-results" remflow-gpu

FROM rust:1.95.0-slim-bookworm AS rust

FROM python:3.11.7-bookworm AS wheel
COPY --from=rust /usr/local/rustup /usr/local/rustup
COPY --from=rust /usr/local/cargo /usr/local/cargo
ENV RUSTUP_HOME=/usr/local/rustup CARGO_HOME=/usr/local/cargo PATH=/usr/local/cargo/bin:$PATH
RUN pip install --no-cache-dir maturin==1.17.0
WORKDIR /remflow
COPY . .
RUN maturin build --release --locked --out /wheels

FROM python:3.11.7-slim-bookworm
WORKDIR /remflow
COPY tools/gpu/requirements.txt .
RUN pip install --no-cache-dir --no-deps --requirement requirements.txt
COPY --from=wheel /wheels /wheels
COPY pyproject.toml .
COPY benchmarks/*.py benchmarks/
COPY remflow-py/tests remflow-py/tests
COPY tools/gpu/validate tools/gpu/
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENTRYPOINT ["bash", "-c", "tools/gpu/validate /wheels/*.whl \"$@\"", "validate"]
