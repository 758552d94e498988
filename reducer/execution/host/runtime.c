/* Lets cfgcut drive a compiled module through a socket. process.py is the other end.
 *
 * The program stops at each event, says which, and obeys orders until it is told to go on. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

/* The module, or a stand-in, may have the name of any function of the C library. */
#define LIBC(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

enum { CHANNEL = 3 };
enum { GO_ON, READ, WRITE, ALLOCATE, NEXT_INTEGER, NEXT_DOUBLE, LIMIT_TIME };
enum { STARTED = -1, ENTERING = -2, RETURNED = -3, TRAPPED = -4 }; /* or a stand-in's number */

/* These are the shim's. Arguments, results and addresses all pass through the block. */
extern char cfgcut_block[];
void cfgcut_list_addresses(void), cfgcut_enter(void);

/* A transfer fails if its address is one that the compiled code got wrong, or if cfgcut is gone. */
static void receive(void *to, int64_t size) {
  for (ssize_t got; size; size -= got, to = (char *)to + got)
    if ((got = LIBC(read)(CHANNEL, to, size)) <= 0) LIBC(raise)(SIGSEGV);
}

static void reply(const void *from, int64_t size) {
  for (ssize_t sent; size; size -= sent, from = (const char *)from + sent)
    if ((sent = LIBC(write)(CHANNEL, from, size)) <= 0) LIBC(raise)(SIGSEGV);
}

/* `rest` holds the variadic arguments of a stand-in, if it has any. */
void cfgcut_stop(int64_t event, va_list *rest) {
  LIBC(fflush)(NULL);
  int64_t news[] = {event, (int64_t)cfgcut_block};
  reply(news, sizeof news);
  for (;;) {
    struct { int64_t kind, address, size; } order;
    union { int64_t integer; double real; void *address; } value;
    receive(&order, sizeof order);
    switch (order.kind) {
    case GO_ON:
      return;
    case READ:
      reply((void *)order.address, order.size);
      continue;
    case WRITE:
      receive((void *)order.address, order.size);
      continue;
    case LIMIT_TIME: {
      struct itimerval limit = {{0, 0}, {order.size / 1000000, order.size % 1000000}};
      LIBC(setitimer)(ITIMER_VIRTUAL, &limit, NULL);
      continue;
    }
    case ALLOCATE:
      value.address = LIBC(mmap)(NULL, order.size, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      break;
    case NEXT_INTEGER:
      value.integer = va_arg(*rest, int64_t);
      break;
    case NEXT_DOUBLE:
      value.real = va_arg(*rest, double);
      break;
    }
    reply(&value, sizeof value);
  }
}

static void trapped(int number) { cfgcut_stop(TRAPPED, NULL); }

/* The module's own constructors run between these two, and its `main` never does. */
__attribute__((constructor(101))) static void start(void) {
  struct rlimit no_core = {0, 0};
  struct sigaction action = {.sa_handler = trapped};
  LIBC(setrlimit)(RLIMIT_CORE, &no_core);
  LIBC(sigaction)(SIGILL, &action, NULL);
  LIBC(sigaction)(SIGTRAP, &action, NULL);
  cfgcut_list_addresses();
  cfgcut_stop(STARTED, NULL);
}

__attribute__((constructor)) static void enter(void) {
  cfgcut_stop(ENTERING, NULL);
  cfgcut_enter();
  cfgcut_stop(RETURNED, NULL);
}

__attribute__((weak)) int main(void) { return 1; }
