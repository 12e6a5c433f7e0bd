#!/bin/sh
# Usage: build.sh FOLDER. Builds the programs `driver` and `runtime` there, with the images that
# they load. `make record-calls` runs them on a real card.
set -e
source=$(cd "$(dirname "$0")" && pwd)
toolkit=$(dirname "$(dirname "$(readlink -f "$(command -v nvcc)")")")
mkdir -p "$1"
cd "$1"

nvcc -arch=compute_75 -ptx -lineinfo "$source/kernels.cu" -o sm_75.ptx
for sm in 75 90; do
    ptxas -arch=sm_$sm -lineinfo sm_75.ptx -o sm_$sm.cubin
    fatbinary --64 --create=sm_$sm.fatbin --image3=kind=elf,sm=$sm,file=sm_$sm.cubin
done
cc -g -Wall -c "$source/conformance.c"
cc -g -Wall -D_GNU_SOURCE -Wno-deprecated-declarations -isystem "$toolkit/include" "$source"/driver_*.c conformance.o \
    -L"$toolkit/lib64/stubs" -lcuda -pthread -o driver
nvcc -w -arch=sm_90 "$source/runtime.cu" conformance.o -o runtime
