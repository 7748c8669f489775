#!/bin/sh
# The Python of an environment that install.sh made. ARM_CPU names one of its folders in cpus/.
folder=$(dirname "$(dirname "$0")")
cpu=$folder/cpus/${ARM_CPU:-neoverse-v2}
# Compiling Python's sources anew would take minutes here.
unset PYTHONDONTWRITEBYTECODE
exec qemu-aarch64-static -cpu "$(cat "$cpu/model")" -L "$cpu" -0 "$0" "$folder/root/usr/bin/python3.13" "$@"
