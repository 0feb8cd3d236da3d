// The bare-metal library on QEMU's Cortex-M4F, with no C library. Its exit status is the line of the
// first check that fails. The models small.pnet and dense.pnet are in flash.
#include "flight.h"

#define EMBED(name)                                                                 \
  extern const char name[], name##_end[];                                           \
  __asm__(".pushsection .rodata; .balign 64; " #name ": .incbin \"" #name ".pnet\"; " \
          #name "_end: .popsection")
EMBED(small);
EMBED(dense);

#define CHECK(truth) \
  if (!(truth)) return __LINE__

static _Alignas(64) char scratch[SCRATCH_BYTES];

static int run(void) {
  pairnet_device_predictor predictor;
  pairnet_device_classifier classifier;
  pairnet_cell row[COLUMNS];
  float chance, corner[] = {1, 0}, chances[2];
  flight(row);
  CHECK(pairnet_device_open(small + 1, 64, &predictor) == PAIRNET_BAD_MODEL);
  CHECK(pairnet_device_open(dense, dense_end - dense, &predictor) == PAIRNET_BAD_MODEL);
  CHECK(pairnet_device_predict(&predictor, row, COLUMNS, scratch, sizeof scratch, &chance) == PAIRNET_BAD_ARGUMENT);
  CHECK(pairnet_device_open(small, small_end - small, &predictor) == PAIRNET_OK);
  CHECK(pairnet_device_predict(&predictor, row, COLUMNS, scratch, sizeof scratch - 1, &chance) == PAIRNET_FULL);
  CHECK(pairnet_device_predict(&predictor, row, COLUMNS, scratch + 4, 64, &chance) == PAIRNET_MISALIGNED);
  CHECK(pairnet_device_predict(&predictor, row, 2, scratch, sizeof scratch, &chance) == PAIRNET_BAD_ROW);
  CHECK(pairnet_device_predict(&predictor, row, COLUMNS, scratch, sizeof scratch, &chance) == PAIRNET_OK);
  CHECK(near(chance, EXPECTED));
  CHECK(pairnet_device_open_classifier(dense, dense_end - dense, &classifier) == PAIRNET_OK);
  CHECK(pairnet_device_classify(&classifier, corner, 2, scratch, sizeof scratch, chances, 2) == PAIRNET_OK);
  CHECK(near(chances[0], EXPECTED_DENSE));
  CHECK(pairnet_status_text(PAIRNET_BAD_ROW)[4] == 'r');
  return 0;
}

// Ends the emulator by semihosting: SYS_EXIT_EXTENDED with ADP_Stopped_ApplicationExit.
static _Noreturn void stop(int status) {
  int block[] = {0x20026, status};
  for (;;) __asm__ volatile("movs r0, #0x20; mov r1, %0; bkpt 0xab" : : "r"(block) : "r0", "r1", "memory");
}

void abort(void) { stop(255); }

void reset(void) {
  *(volatile uint32_t *)0xE000ED88 |= 0xF << 20;  // CPACR: switch the FPU on.
  __asm__ volatile("dsb; isb");
  int (*volatile with_floats)(void) = run;
  stop(with_floats());
}

// The top of the stack; then the handlers of reset, the non-maskable interrupt and faults.
__attribute__((section(".vectors"), used)) const uintptr_t vectors[] = {
    0x20010000, (uintptr_t)reset, (uintptr_t)abort, (uintptr_t)abort};
