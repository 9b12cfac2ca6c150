#!/usr/bin/env bash
# Runs the device tests, those of PyTorch and JAX, and the GPU benchmark. $PYTHON chooses the interpreter.
# Exit status: 0 passed, 77 skipped for want of a GPU, else failed.
set -euo pipefail
bundle=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export GRIDSTREAM_CACHE=$scratch/cache

bundled() { LD_LIBRARY_PATH=$bundle/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "$@"; }

echo "== the bundle is complete"
if bundled ldd "$bundle"/bin/* | grep -F '=>' | grep -vF "$bundle/lib/" | grep -Ev '/lib(c|m|dl|rt|pthread|resolv)[.]so'; then
  echo "FAILED: the libraries above are not in the bundle"
  exit 1
fi
for layout in packed flat; do
  bundled "$bundle/bin/gridstream" synth "$scratch/$layout" --layout $layout --files 1 --steps 12
done

echo "== the Python package"
python=${PYTHON:-python3}
version=$(<"$bundle/python/version")
in_python() { PYTHONPATH=$bundle/python "$python" -B "$@"; }
has_python=false
if in_python -c "import sys, numpy; assert '%d.%d' % sys.version_info[:2] == '$version'" 2>/dev/null; then
  has_python=true
  in_python -c 'import sys, gridstream; print(next(iter(gridstream.open(sys.argv[1]).stream())))' "$scratch/packed"
else
  echo "SKIPPED: it needs Python $version with NumPy; name one in PYTHON"
fi

echo "== device tests"
bundled "$bundle/bin/gridstream_gpu_tests" | tee "$scratch/tests.log"
if grep -q SKIPPED "$scratch/tests.log"; then
  echo "SKIPPED: there is no usable GPU, so nothing has run on one"
  exit 77
fi
nvidia-smi --query-gpu=name,driver_version,pcie.link.gen.max,pcie.link.width.max --format=csv || true

if $has_python; then
  echo "== PyTorch and JAX"
  in_python "$bundle/frameworks.py" cuda "$scratch/packed"
fi

echo "== compute-sanitizer"
sanitise() { bundled compute-sanitizer --error-exitcode 9 --tool "$@"; }
# A tool that cannot attach, as on some virtual GPUs, says so; a finding in our code says something else.
if ! command -v compute-sanitizer >/dev/null; then
  echo "SKIPPED: compute-sanitizer is not installed"
elif ! sanitise memcheck "$bundle/bin/gridstream_gpu_tests" 2>&1 | tee "$scratch/memcheck.log"; then
  grep -Eqi 'not supported|failed to initialize|unable to (attach|find injection)' "$scratch/memcheck.log" || exit 1
  echo "SKIPPED: compute-sanitizer does not work on this machine"
fi

echo "== benchmark"
for layout in packed flat; do
  bundled "$bundle/bin/gridstream_gpu_bench" "$scratch/$layout"
  bundled "$bundle/bin/gridstream" bench "$scratch/$layout" --device cuda --steps 2 --normalise
done
