#!/usr/bin/env bash
# Packs the programs and the Python package of BUILD_FOLDER, with every library but the C library, as
# BUILD_FOLDER/gpu-bundle.tar.xz. It needs patchelf, xz, and the Python that the package was built for.
set -euo pipefail
build=$1
bundle=$build/gpu-bundle
most_mib=35

if [[ ! -x $build/tests/gridstream_gpu_tests ]]; then
  echo "$build has no CUDA back end; put nvcc on the PATH, remove that folder, and try again" >&2
  exit 1
fi
rm -rf "$bundle"
mkdir -p "$bundle/bin" "$bundle/lib" "$bundle/python/gridstream"
cp "$build/gridstream" "$build/tests/gridstream_gpu_tests" "$build/benchmarks/gridstream_gpu_bench" "$bundle/bin"
cp -L "$build"/python/gridstream/*.{py,so} "$bundle/python/gridstream"
cp "$(dirname "$0")/run.sh" "$(dirname "$0")/../../tests/gpu/frameworks.py" "$bundle"
python -c 'import sys; print("%d.%d" % sys.version_info[:2])' >"$bundle/python/version"
module=("$bundle"/python/gridstream/*.so)
strip "$bundle"/bin/* "${module[@]}"
# The C library must be the machine's own, since the NVIDIA driver loads into the same process.
ldd "$bundle"/bin/* "${module[@]}" | awk '$2 == "=>" { print $3 }' | sort -u |
  grep -Ev '/lib(c|m|dl|rt|pthread|resolv)[.]so' | xargs cp -L -t "$bundle/lib"
# LD_LIBRARY_PATH would give our libraries to PyTorch too.
# shellcheck disable=SC2016 # The loader expands it.
patchelf --force-rpath --set-rpath '$ORIGIN/../../lib' "${module[@]}"
XZ_OPT="-1 -T0" tar -cJf "$bundle.tar.xz" -C "$build" gpu-bundle

size_mib=$(du -m --apparent-size "$bundle.tar.xz" | cut -f1)
if ((size_mib > most_mib)); then
  echo "$bundle.tar.xz has $size_mib MiB, and may have $most_mib; see what has grown in $bundle" >&2
  exit 1
fi
echo "$bundle.tar.xz ($size_mib MiB): unpack it on the GPU machine and run gpu-bundle/run.sh"
