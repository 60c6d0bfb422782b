/* test_toolkits.c: finding each kind of CUDA toolkit, and naming what it lacks. The toolkits are stand-ins. */
#include "tests/build/cases.h"
#include "util/base.h"

static void each_layout_is_linked_and_found_again_at_run_time(void **state)
{
    (void)state;
    const BuildCase cases[] = {
        {"toolkit nvidia; check_toolkit && value GPU_LIBS NVCC=$nvcc",
         "-Wl,-rpath,./cuda-12.4/lib64/ ./cuda-12.4/lib64/libcudart.so.12 "},
        {"toolkit conda; check_toolkit && value GPU_LIBS NVCC=$nvcc",
         "-Wl,-rpath,./conda/lib ./conda/targets/x86_64-linux/lib/libcudart.so.12 "},
        {"toolkit pip; check_toolkit && value GPU_LIBS NVCC=$nvcc",
         "nvidia/nccl/lib ./venv/lib/python3.12/site-packages/nvidia/cu13/lib/libcudart.so.13 "},
        {"toolkit hpc; check_toolkit && value GPU_LIBS NVCC=$nvcc",
         "math_libs/12.4/lib64 -Wl,-rpath,./sdk/Linux_x86_64/24.5/comm_libs/12.4/nccl/lib "},
        {"toolkit nvidia; mv $root/lib64 apart; value CUDART NVCC=$nvcc LDFLAGS=-L$here/apart",
         "./apart/libcudart.so.12"},
        {"toolkit nvidia; sed -i /dryrun/d $nvcc; value CUDART NVCC=$nvcc", "./cuda-12.4/lib64/libcudart.so.12"},
    };
    run_cases(cases, COUNT_OF(cases));
}

static void the_active_environment_is_searched(void **state)
{
    (void)state;
    const BuildCase cases[] = {
        {"toolkit pip; nvcc_in . 12.4; value NVCC VIRTUAL_ENV=$here/venv", "cu13/bin/nvcc"},
        {"toolkit pip; nvcc_in . 12.4; rm $root/include/cuda_profiler_api.h; value NVCC VIRTUAL_ENV=$here/venv",
         "./bin/nvcc"},
        {"toolkit pip; toolkit nvidia; value NVCC VIRTUAL_ENV=$here/venv CUDA_HOME=$here/$root",
         "./cuda-12.4/bin/nvcc"},
        {"toolkit conda; toolkit nvidia; value NVCC CONDA_PREFIX=$here/conda CUDA_HOME=$here/$root "
         "CFLAGS=-I$here/conda/targets/x86_64-linux/include",
         "./conda/bin/nvcc"},
        {"toolkit nvidia; nvcc_in old 11.8; value GPU_SUMMARY NVCC=$here/old/bin/nvcc", "./old/bin/nvcc is CUDA 11"},
        {"nvcc_in old 11.8; nvcc_in . 12.4; value NVCC CUDA_HOME=$here/old", "./bin/nvcc"},
    };
    run_cases(cases, COUNT_OF(cases));
}

static void the_targets_are_the_cards_here_unless_all_are_wanted(void **state)
{
    (void)state;
    const BuildCase cases[] = {
        {"toolkit nvidia; program bin/nvidia-smi 'echo 8.6'; echo \"<$(value CUDA_TARGETS NVCC=$nvcc)>\"", "<80>"},
        {"toolkit nvidia; program bin/nvidia-smi 'echo 8.6'; "
         "PATH=$here/bin:$PATH \"$PRETRAIN_SOURCE/scripts/cuda-targets.sh\" $nvcc --all",
         "75 80 90\n"},
    };
    run_cases(cases, COUNT_OF(cases));
}

static void cxx_reaches_nvcc(void **state)
{
    (void)state;
    const BuildCase cases[] = {
        {"toolkit nvidia; program bin/g++-12 true; mk -n NVCC=$nvcc CUDA_ARCH=75 'CXX=ccache g++-12 -m64' | grep -F "
         ".cu.o",
         "/bin/nvcc -ccbin=./bin/g++-12 "},
        {"toolkit nvidia; value NVCC_FLAGS NVCC=$nvcc CXX=g++-12 NVCCFLAGS=-ccbin=g++-11 | grep -v g++-12",
         "-ccbin=g++-11"},
        {"toolkit nvidia; value NVCC_FLAGS NVCC=$nvcc | grep -v ccbin", "-std=c++17"},
        {"toolkit conda; environment=\"BUILD=$here/out NVCC_PREPEND_FLAGS=-ccbin=other\"; echo \"<$(value "
         "NVCC_PREPEND_FLAGS NVCC=$nvcc CXX=g++-12)>\"",
         "<>"},
    };
    run_cases(cases, COUNT_OF(cases));
}

static void a_missing_part_is_named_in_the_terms_of_its_toolkit(void **state)
{
    (void)state;
    const BuildCase cases[] = {
        {"toolkit nvidia; rm $root/include/cublasLt.h $root/include/nv/target; ! check_toolkit",
         "apt-get install cuda-cccl-12-4 libcublas-dev-12-4\n"},
        {"toolkit conda; rm conda/targets/*/include/cuda_profiler_api.h; ! check_toolkit",
         "install -y -p ./conda --override-channels -c conda-forge cuda-profiler-api cuda-version=12.4\n"},
        {"toolkit pip; rm -r $root/include/nvtx3; ! check_toolkit",
         "./venv/bin/python -m pip install \"cuda-toolkit[nvcc,cudart,cccl,cublas,profiler,nvtx]==13.0.*\""},
        {"toolkit hpc; rm -r sdk/*/*/math_libs; ! check_toolkit",
         "lacks cublasLt.h.\nTo complete it, install the HPC SDK again"},
        {"\"$PRETRAIN_SOURCE/scripts/cuda-packages.sh\" /usr/lib/nvidia-cuda-toolkit 12.0 cublas nvtx",
         "apt-get install nvidia-cuda-dev\n"},
        {"toolkit pip; rm -r $root/../nccl; check_toolkit", "pip install nvidia-nccl-cu13\n"},
        {"toolkit conda; rm conda/include/nccl.h; check_toolkit", "cuda-version=12.4 nccl\n"},
    };
    run_cases(cases, COUNT_OF(cases));
}

static void a_toolkit_that_cannot_work_stops_the_build_before_it_compiles(void **state)
{
    (void)state;
    const BuildCase cases[] = {
        {"toolkit nvidia; echo 'gcc versions later than 7 are not supported' >complaint; ! check_toolkit",
         "apt-get install g++-7 && make CXX=g++-7\n"},
        {"toolkit conda; echo 'gcc versions later than 13 are not supported' >complaint; ! check_toolkit "
         "CXX=x86_64-conda-linux-gnu-c++",
         "=13 gxx_linux-"},
        {"toolkit pip; echo 'Unsupported .version 9.2' >complaint; ! check_toolkit",
         "from different releases.\nTo repair it, run: ./venv/bin/python"},
        {"toolkit nvidia; ! check_toolkit CUDA_ARCH=120",
         "cannot compile for sm_120. Choose CUDA_ARCH from: 75 80 90\n"},
        {"toolkit pip; other=$here/$root; toolkit nvidia; ! check_toolkit \"CFLAGS=-nostdinc -I$other/include\"",
         "headers of another version"},
        {"toolkit nvidia; echo 'no licence' >complaint; ! check_toolkit -k $here/out/src/util/file.o >said 2>&1 && ! "
         "grep file.c said && cat said",
         "no licence"},
    };
    run_cases(cases, COUNT_OF(cases));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(each_layout_is_linked_and_found_again_at_run_time),
        fixture_test(the_active_environment_is_searched),
        fixture_test(the_targets_are_the_cards_here_unless_all_are_wanted),
        fixture_test(cxx_reaches_nvcc),
        fixture_test(a_missing_part_is_named_in_the_terms_of_its_toolkit),
        fixture_test(a_toolkit_that_cannot_work_stops_the_build_before_it_compiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
