/* Calls a kernel once for each instance.

   Standard input is {"buffers": [[WORD, ...], ...], "instances": N, "entry": "NAME", ...}, with
   its keys in that order. Standard output is {"buffers": ...}, with the words afterwards. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_BUFFERS = 32, BAD_REQUEST = 2, NO_SUCH_FUNCTION = 3 };

static unsigned *buffers[MOST_BUFFERS];
static unsigned sizes[MOST_BUFFERS], count;

static void read_buffers(void) {
  char mark;
  if (scanf(" {\"buffers\": [") < 0) exit(BAD_REQUEST);
  while (scanf(" %c", &mark) == 1 && mark != ']') {
    if (mark != '[') continue;
    if (count == MOST_BUFFERS) exit(BAD_REQUEST);
    unsigned word;
    while (scanf("%u,", &word) == 1) {
      buffers[count] = realloc(buffers[count], (sizes[count] + 1) * sizeof word);
      buffers[count][sizes[count]++] = word;
    }
    getchar(); /* the bracket that ends this buffer */
    count++;
  }
}

static void print_buffers(void) {
  printf("{\"buffers\": [");
  for (unsigned k = 0; k < count; k++) {
    printf(k ? ", [" : "[");
    for (unsigned at = 0; at < sizes[k]; at++) printf(at ? ", %u" : "%u", buffers[k][at]);
    printf("]");
  }
  printf("]}\n");
}

#define EIGHT(p) (p)[0], (p)[1], (p)[2], (p)[3], (p)[4], (p)[5], (p)[6], (p)[7]
#define POINTERS void *, void *, void *, void *, void *, void *, void *, void *

int main(void) {
  unsigned instances;
  char entry[64];
  read_buffers();
  if (scanf(", \"instances\": %u, \"entry\": \"%63[^\"]", &instances, entry) != 2)
    return BAD_REQUEST;

  /* The caller clears the arguments away, so a kernel may ignore those that it does not take. */
  void (*kernel)(unsigned, POINTERS, POINTERS, POINTERS, POINTERS) = dlsym(RTLD_DEFAULT, entry);
  if (!kernel) {
    fprintf(stderr, "the output has no external function %s\n", entry);
    return NO_SUCH_FUNCTION;
  }
  for (unsigned id = 0; id < instances; id++) {
    void *own[MOST_BUFFERS] = {0};
    for (unsigned k = 0; k < count; k++) own[k] = buffers[k] + id * (sizes[k] / instances);
    kernel(id, EIGHT(own), EIGHT(own + 8), EIGHT(own + 16), EIGHT(own + 24));
  }
  print_buffers();
  return 0;
}
