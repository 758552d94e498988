// What front-end IR holds: structs, bit fields, unions, vectors, the heap, pointers and printf.
int printf(const char *, ...);
void *malloc(unsigned long);
void free(void *);
unsigned long strlen(const char *);

typedef int v4 __attribute__((vector_size(16)));
struct node { struct node *next; short key; double weight; };
struct flags { unsigned low : 3; int middle : 9; _Bool high : 1; };
struct large { long cells[5]; };
static const char *const names[] = {"zero", "one\t", "two"};
int table[4][3] = {{1, 2, 3}, {4, 5}};
int *corner = &table[1][1];

static long total(struct large copy) { return copy.cells[0] += copy.cells[4]; }
static int twice(int x) { return 2 * x; }
static int gcd(int a, int b) { return b ? gcd(b, a % b) : a; }

int main(void) {
  struct node *list = 0;
  for (int i = 0; i < 7; i++) {
    struct node *fresh = malloc(sizeof *fresh);
    *fresh = (struct node){list, (short)(i * 9000), i / 3.0};
    list = fresh;
  }
  for (struct node *next; list; list = next) {
    printf("%hd %5.2f %s\n", list->key, list->weight, names[(unsigned)list->key % 3]);
    next = list->next;
    free(list);
  }
  struct flags bits;
  bits.low = 5, bits.middle = -77;
  union { float real; unsigned word; } pun = {-1.5f};
  v4 lanes = {1, -2, 3, 4};
  lanes = (lanes * __builtin_shufflevector(lanes, lanes, 3, 2, 1, 0)) >> 1;
  struct large big = {{3, [4] = 1L << 40}};
  int (*volatile call)(int) = twice;
  int count = gcd(84, 36), row[count];
  for (int i = 0; i < count; i++) row[i] = call(i) - *corner;
  printf("%d %d %x %d %ld %ld\n", bits.low, bits.middle, pun.word, lanes[1], total(big), big.cells[0]);
  printf("%d %ld %lu\n", row[count - 1], corner - table[1], strlen(names[1]));
  printf("done\n");
  return __builtin_popcount(pun.word) + (int)(((unsigned __int128)big.cells[4] << 50) >> 88);
}
