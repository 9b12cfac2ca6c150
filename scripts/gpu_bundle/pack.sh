#!/usr/bin/env bash
# Packs the programs of BUILD_FOLDER, with every library but the C library, as BUILD_FOLDER/gpu-bundle.tar.gz.
set -euo pipefail
build=$1
bundle=$build/gpu-bundle

if [[ ! -x $build/tests/gridstream_gpu_tests ]]; then
  echo "$build has no CUDA back end; put nvcc on the PATH, remove that folder, and try again" >&2
  exit 1
fi
rm -rf "$bundle"
mkdir -p "$bundle/bin" "$bundle/lib"
cp "$build/gridstream" "$build/tests/gridstream_gpu_tests" "$build/benchmarks/gridstream_gpu_bench" "$bundle/bin"
cp "$(dirname "$0")/run.sh" "$bundle"
# The C library must be the machine's own, since the NVIDIA driver loads into the same process.
ldd "$bundle"/bin/* | awk '$2 == "=>" { print $3 }' | sort -u |
  grep -Ev '/lib(c|m|dl|rt|pthread|resolv)[.]so' | xargs cp -L -t "$bundle/lib"
tar -czf "$bundle.tar.gz" -C "$build" gpu-bundle
echo "$bundle.tar.gz ($(du -m "$bundle.tar.gz" | cut -f1) MiB): unpack it on the GPU machine and run gpu-bundle/run.sh"
