// Hides AVX-512 and VNNI from a process, so that pyseg and every peer choose their AVX2 kernels.
// ONNX Runtime has no setting for that. docs/benchmarks.md has the commands.
//
// Linux can make the CPUID instruction fault, on x86 processors that list cpuid_fault. The handler
// then answers in its place, with some bits cleared.

#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

// In leaf 7, the bits of the AVX-512 family, of AVX-VNNI, of AVX10 and of AMX.
#define HIDDEN_EBX 0xDC230000u
#define HIDDEN_ECX 0x00005842u
#define HIDDEN_EDX 0x03C0010Cu

static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void answer_cpuid(int number, siginfo_t* info, void* context) {
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  const unsigned char* code = (const unsigned char*)registers[REG_RIP];
  if (info->si_code != SI_KERNEL || code[0] != 0x0F || code[1] != 0xA2) {
    signal(number, SIG_DFL);  // a real fault, which will now happen again
    return;
  }

  const unsigned leaf = registers[REG_RAX];
  const unsigned subleaf = registers[REG_RCX];
  unsigned eax, ebx, ecx, edx;
  allow_cpuid(1);
  __cpuid_count(leaf, subleaf, eax, ebx, ecx, edx);
  allow_cpuid(0);
  if (leaf == 7 && subleaf == 0) {
    ebx &= ~HIDDEN_EBX;
    ecx &= ~HIDDEN_ECX;
    edx &= ~HIDDEN_EDX;
  } else if (leaf == 7) {
    eax = edx = 0;
  }

  registers[REG_RAX] = eax;
  registers[REG_RBX] = ebx;
  registers[REG_RCX] = ecx;
  registers[REG_RDX] = edx;
  registers[REG_RIP] += 2;  // past the instruction
}

__attribute__((constructor)) static void start(void) {
  const struct sigaction action = {.sa_sigaction = answer_cpuid, .sa_flags = SA_SIGINFO};
  sigaction(SIGSEGV, &action, NULL);
  if (allow_cpuid(0)) {
    perror("this machine cannot hide its instructions");
    exit(1);
  }
}
