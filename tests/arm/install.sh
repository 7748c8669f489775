#!/usr/bin/env bash
# Makes FOLDER a virtual environment for AArch64 that runs under QEMU, with this tree installed in it.
# Usage: install.sh FOLDER PYTHON TORCH, where PYTHON is that of this machine's environment.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd) folder=$(realpath -m "$1") python=$2 torch=$3
root=$folder/root site=$folder/lib/python3.13/site-packages

if ! command -v qemu-aarch64-static > /dev/null || ! command -v mmdebstrap > /dev/null; then
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    $sudo apt-get update -qq
    $sudo apt-get install -qq --no-install-recommends qemu-user-static mmdebstrap debian-archive-keyring
fi

rm -rf "$folder"/{root,lib,bin,cpus} && mkdir -p "$root" "$site" "$folder/bin"
mmdebstrap --quiet --variant=extract --architectures=arm64 --include=python3,libstdc++6,libdnnl3.6 trixie - \
    | tar -x -C "$root" ./usr

install() {
    "$python" -m pip install -q --no-compile --no-warn-conflicts --target "$site" --python-version 3.13 \
        --platform manylinux_2_28_aarch64 --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64 \
        --only-binary :all: "$@"
}
# pip would read markers for this machine, and take all of CUDA.
install --no-deps "torch==$torch"
"$python" "$here/requirements.py" "$site" > "$folder/requirements.txt"
install -r "$folder/requirements.txt"

# PyPI's PyTorch links to gigabytes of NVIDIA's libraries, of which it calls only these two while it loads.
# Any library without versions stands in for the others, if their functions are bound lazily.
install --no-deps --target "$folder/lib/cuda" 'nvidia-cuda-runtime==13.*' nvidia-nvshmem-cu13
ln -s "$folder"/lib/cuda/nvidia/*/lib/lib{cudart,nvshmem_host}.so.* "$site/torch/lib"
for name in cublas.so.13 cublasLt.so.13 cudnn.so.9 cufft.so.12 cufile.so.0 cupti.so.13 curand.so.10 cusparse.so.12 \
    cusparseLt.so.0 nccl.so.2 nvrtc.so.13; do
    ln -s "$root"/usr/lib/python3.13/lib-dynload/_queue.*.so "$site/torch/lib/lib$name"
done
echo 'import os, sys; sys.setdlopenflags(os.RTLD_LAZY)' > "$site/lazy.pth"

# QEMU looks for each absolute path in such a folder first. LLVM and PyTorch read /proc/cpuinfo.
cpu() {
    local prefix=$folder/cpus/$1
    mkdir -p "$prefix/proc"
    ln -s "$root/usr" "$prefix/usr"
    ln -s "$root/usr/lib" "$prefix/lib"
    echo "$2" > "$prefix/model"
    for number in $(seq 0 $(($(nproc --all) - 1))); do
        printf 'processor\t: %s\nFeatures\t: fp asimd %s\nCPU implementer\t: 0x41\n' "$number" "$4"
        printf 'CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: %s\nCPU revision\t: 0\n\n' "$3"
    done > "$prefix/proc/cpuinfo"
}
cpu cortex-a72 cortex-a72 0xd08 ''
cpu unknown neoverse-n1 0xfff 'atomics asimddp'
cpu neoverse-v1 max,sve-default-vector-length=32,sme=off,pauth=off 0xd40 'atomics asimddp sve i8mm bf16'
cpu neoverse-v2 max,sve-default-vector-length=16,sme=off,pauth=off 0xd4f 'atomics asimddp sve sve2 i8mm bf16'

echo "home = $root/usr/bin" > "$folder/pyvenv.cfg"
cp "$here/python.sh" "$folder/bin/python"
"$python" -m pip --python "$folder/bin/python" install -q --no-deps --no-build-isolation --check-build-dependencies \
    -e "$here/../.."
