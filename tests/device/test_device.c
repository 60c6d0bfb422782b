/* test_device.c: the choice of device on mock machines. */
#include "device/device.h"
#include "device/machine.h"
#include "tests/support/fixture.h"

static Machine machine(int driver_version, int status, int device_count, int pci_gpus)
{
    return (Machine){.cuda = {13000, driver_version, status, "its words", device_count, "90"}, .pci_gpus = pci_gpus};
}

static int choose(Machine described, int wanted)
{
    Error error = {0};
    int chosen = 99;
    if (!machine_choose(&described, wanted, &chosen, &error))
        fail_msg("%s", error.message);
    return chosen;
}

static void assert_refused(Machine described, int wanted, const char *cause)
{
    Error error = {0};
    int chosen = 0;
    assert_false(machine_choose(&described, wanted, &chosen, &error));
    assert_contains(error.message, cause);
}

/* As under WSL, where neither the bus nor /dev shows it. */
static void a_gpu_that_cuda_sees_is_used(void **state)
{
    (void)state;
    assert_int_equal(choose(machine(13000, 0, 2, 0), DEVICE_AUTO), 0);
    assert_int_equal(choose(machine(13000, 0, 2, 0), 1), 1);
    assert_int_equal(choose(machine(13000, 0, 2, 0), DEVICE_CPU), DEVICE_CPU);
    assert_refused(machine(13000, 0, 2, 0), 2, "device = gpu:2, but CUDA sees 2 GPUs");
}

static void only_auto_takes_the_cpu_and_only_without_any_gpu(void **state)
{
    (void)state;
    Machine bare[] = {
        machine(0, 35, 0, 0), machine(13000, 100, 0, 0), machine(0, 34, 0, 0), machine(0, 35, 0, 0), {.cuda = {0}}};
    bare[3].visible_devices = "0";
    for (int i = 0; i < COUNT_OF(bare); i++) {
        assert_int_equal(choose(bare[i], DEVICE_AUTO), DEVICE_CPU);
        assert_refused(bare[i], 0, "no NVIDIA GPU");
    }
}

static void an_unusable_gpu_stops_auto_too(void **state)
{
    (void)state;
    struct {
        Machine machine;
        const char *cause;
    } cases[] = {
        {machine(13000, 100, 0, 1), "CUDA_VISIBLE_DEVICES=\"1\" leaves no GPU visible (this machine has 1)"},
        {machine(13000, 100, 0, 0), "CUDA_VISIBLE_DEVICES=\"\""},
        {machine(0, 35, 0, 1), "--gpus all"},
        {machine(0, 35, 0, 1), "but no driver"},
        {machine(12040, 35, 0, 0), "supports CUDA 12.4, but this binary was built with CUDA 13.0"},
        {machine(0, 34, 0, 1), "stubs/libcuda.so"},
        {machine(13000, 803, 0, 0), "reboot"},
        {machine(13000, 100, 0, 1), "ask for a GPU"},
        {machine(13000, 999, 0, 1), "\"its words\" (error 999)"},
        {{.pci_gpus = 1}, "built without CUDA, though an NVIDIA GPU is present"},
        {{.device_files = 1}, "built without CUDA, though an NVIDIA GPU is present"},
    };
    cases[0].machine.visible_devices = "1";
    cases[1].machine.visible_devices = "";
    cases[2].machine.in_container = true;
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_refused(cases[i].machine, DEVICE_AUTO, cases[i].cause);
        assert_refused(cases[i].machine, 0, cases[i].cause);
        assert_int_equal(choose(cases[i].machine, DEVICE_CPU), DEVICE_CPU);
    }
}

/* A card brings an audio function of the same vendor, and servers have another vendor's display chip. */
static void the_bus_is_searched_for_nvidia_display_devices(void **state)
{
    (void)state;
    fixture_run("add() { d=sys/bus/pci/devices/$1; mkdir -p $d; echo $2 >$d/vendor; echo $3 >$d/class; }; "
                "add a 0x10de 0x030000; add b 0x10de 0x030200; add c 0x10de 0x040300; add d 0x1a03 0x030000; "
                "mkdir dev; touch dev/nvidia0 dev/nvidiactl dev/nvidia-uvm .dockerenv");
    const Machine found = machine_inspect((GpuProbe){0}, ".");
    assert_int_equal(found.pci_gpus, 2);
    assert_int_equal(found.device_files, 1);
    assert_true(found.in_container);
    const Machine empty = machine_inspect((GpuProbe){0}, "dev");
    assert_int_equal(empty.pci_gpus + empty.device_files + empty.in_container, 0);
}

static void only_a_known_card_has_a_peak(void **state)
{
    (void)state;
    assert_true(device_peak_flops("NVIDIA H100 80GB HBM3", PRECISION_BF16) == 989e12);
    assert_true(device_peak_flops("NVIDIA GeForce RTX 3090", PRECISION_FP16) == 71e12);
    assert_true(device_peak_flops("Tesla T4", PRECISION_FP16) == 65e12);
    assert_true(device_peak_flops("NVIDIA H100 80GB HBM3", PRECISION_FP32) == 0);
    const char *others[] = {"NVIDIA A10M", "NVIDIA GeForce RTX 4090 Laptop GPU", "NVIDIA A100-SXM4-40GB MIG 1g.5gb",
                            "AMD EPYC (AVX2, 2 threads)"};
    for (int i = 0; i < COUNT_OF(others); i++)
        assert_true(device_peak_flops(others[i], PRECISION_BF16) == 0);
}

static void cards_with_like_names_have_peaks_of_their_own(void **state)
{
    (void)state;
    const struct {
        const char *name;
        double teraflops;
    } cards[] = {{"NVIDIA A10", 125},
                 {"NVIDIA A10G", 70},
                 {"NVIDIA A40", 149.7},
                 {"NVIDIA RTX A6000", 154.8},
                 {"NVIDIA L4", 121},
                 {"NVIDIA L40", 181},
                 {"NVIDIA L40S", 362},
                 {"NVIDIA H100 PCIe", 756},
                 {"NVIDIA H100 NVL", 835},
                 {"NVIDIA GH200 480GB", 989},
                 {"NVIDIA GH200 144G HBM3e", 989}};
    for (int i = 0; i < COUNT_OF(cards); i++)
        assert_true(device_peak_flops(cards[i].name, PRECISION_BF16) == cards[i].teraflops * 1e12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gpu_that_cuda_sees_is_used),
        cmocka_unit_test(only_auto_takes_the_cpu_and_only_without_any_gpu),
        cmocka_unit_test(an_unusable_gpu_stops_auto_too),
        fixture_test(the_bus_is_searched_for_nvidia_display_devices),
        cmocka_unit_test(only_a_known_card_has_a_peak),
        cmocka_unit_test(cards_with_like_names_have_peaks_of_their_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
