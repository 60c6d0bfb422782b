#!/bin/sh
# Prints pip's requirements for a whole CUDA toolkit, and then for NCCL, one a line. Usage: cuda-wheels.sh RELEASE
# The parts' wheels do not pin each other, and those of different releases do not work together. cuda-toolkit pins them all.
echo "cuda-toolkit[nvcc,cudart,cccl,cublas,profiler,nvtx]==$1.*"
echo "nvidia-nccl-cu${1%.*}"
